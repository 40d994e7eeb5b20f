"""The rumour SIR model. A contact's effect is a sum of the flags below."""

cimport cython
from libc.stdint cimport UINT64_MAX, int8_t, int16_t, int32_t, int64_t, uint8_t, uint64_t
from rng cimport rng_below, rng_next, rng_stream, rng_t

import numpy as np


cdef extern from *:
    """
    typedef int32_t four_t __attribute__((vector_size(16), aligned(4), may_alias));
    static inline void count_eight(int32_t *out, int32_t first) {
        ((four_t *)out)[0] = first + (four_t){0, 1, 2, 3};
        ((four_t *)out)[1] = first + (four_t){4, 5, 6, 7};
    }
    """
    void count_eight(int32_t* out, int32_t first) nogil
    ctypedef unsigned long long uint128_t "unsigned __int128"
    void prefetch "__builtin_prefetch"(const void*) nogil

cpdef enum:
    TELLS = 1
    STOPS_LISTENER = 2
    STOPS_TELLER = 4

cdef enum:
    CONTACT = 8  # Set for every true contact, even one that changes nothing.
    SUSCEPTIBLE = 0
    INFECTED = 1
    REMOVED = 2
    PADDING = 3
    LANES = 24


cdef inline void spread_among_all(
    rng_t rng, int64_t nodes, int64_t starters, int64_t heads_stop, int64_t tails_stop,
    int64_t* size, int64_t* peak, uint8_t* effects
) noexcept nogil:
    # Shares of the listeners are kept in fixed point, to be compared with a raw draw.
    cdef uint64_t unit = UINT64_MAX // <uint64_t>max(nodes - 1, 1), draw
    cdef uint64_t susceptible = (nodes - starters) * unit
    cdef int64_t infected = starters, most = starters, tells, stops, both_infected, _
    while infected and nodes > 1:
        draw = rng_next(&rng)
        for _ in range(2):  # Each half of a draw decides one contact.
            draw = draw << 32 | draw >> 32
            tells = draw < susceptible
            stops = 1 - tells
            if heads_stop != 1:
                both_infected = ~draw < (infected - 1) * unit
                stops += -both_infected & (heads_stop - 1 + (draw & 1) * (tails_stop - heads_stop))
            susceptible = susceptible - unit if tells else susceptible
            infected += tells - stops
            most = max(most, infected)
            if effects:
                effects[0] = CONTACT | tells | (stops > 0) * STOPS_TELLER
                effects[0] |= (stops > 1) * STOPS_LISTENER
                effects += 1
            if not infected:
                break
    size[0], peak[0] = nodes - susceptible // unit, most


def on_complete_graph(uint64_t key, int64_t first_run, int64_t nodes, int64_t starters,
                      meeting, int64_t[::1] size, int64_t[::1] peak, uint8_t[::1] effects=None):
    """Runs in which only the counts matter. `meeting` is the effect of a contact between two
    infected nodes, for each side of a fair coin. `effects` receives the contacts of one run.
    """
    cdef int64_t heads = int(meeting[0]).bit_count(), tails = int(meeting[1]).bit_count(), run
    cdef uint8_t* trace = NULL if effects is None else &effects[0]
    cdef rng_t rng
    with nogil:
        for run in range(size.shape[0]):
            rng = rng_stream(key, first_run + run)
            if heads == 1 and trace == NULL:  # Constants let the compiler drop two branches.
                spread_among_all(rng, nodes, starters, 1, 1, &size[run], &peak[run], NULL)
            else:
                spread_among_all(rng, nodes, starters, heads, tails, &size[run], &peak[run], trace)


cdef struct outcome_t:
    uint8_t effect
    uint8_t teller, listener  # their new states
    int8_t tells, removed, spent  # changes in the run's size, its removed nodes and its pool
    int16_t unused  # Eight bytes are quicker to index.

cdef struct lane_t:  # one run in progress
    rng_t rng
    int64_t run, pooled, size, removed, peak
    uint8_t* state
    int32_t* pool  # slots of infected nodes, and of removed ones until they are next drawn
    int32_t* told
    # The contact in hand:
    int32_t* place
    int64_t arc, teller, listener
    outcome_t* outcome

cdef struct slots_t:
    const int32_t* first  # of each node
    const int32_t* owner
    const int32_t* listener
    uint64_t width
    outcome_t outcome[32]  # by the teller's state, the listener's state and a coin


cdef inline void tell(const slots_t* slots, lane_t* lane, int64_t node) noexcept nogil:
    cdef int32_t first = slots.first[node], count = slots.first[node + 1] - first, i
    cdef int32_t* end = lane.pool + lane.pooled
    count_eight(end, first)  # Writing past the end is cheaper than a branch.
    for i in range(8, count):
        end[i] = first + i
    lane.told[lane.size] = node
    lane.pooled += count
    lane.size += 1
    lane.peak = max(lane.peak, lane.size - lane.removed)


cdef inline bint contact(slots_t* slots, lane_t* lanes, int64_t busy) noexcept nogil:
    """One draw in each lane; false if it ends a run. All lanes do a stage before the next."""
    cdef lane_t* lane
    cdef lane_t* telling[LANES + 1]
    cdef outcome_t* outcome
    cdef uint8_t* state
    cdef uint64_t draw
    cdef uint128_t scaled
    cdef int64_t ended = 0, tellers = 0, teller, listener, slot
    for lane in lanes[:busy]:
        draw = rng_next(&lane.rng)
        scaled = <uint128_t>draw * <uint64_t>lane.pooled
        lane.place = &lane.pool[<uint64_t>(scaled >> 64)]
        lane.arc = (<uint128_t><uint64_t>scaled * slots.width) >> 64
        lane.outcome = &slots.outcome[draw & 1]
        prefetch(lane.place)
    for lane in lanes[:busy]:
        slot = lane.place[0]
        lane.teller = slots.owner[slot]
        lane.arc += slot * slots.width
        prefetch(&slots.listener[lane.arc])
    for lane in lanes[:busy]:
        state, lane.listener = lane.state, slots.listener[lane.arc]
        lane.outcome += 8 * <int64_t>state[lane.teller] + 2 * <int64_t>state[lane.listener]
    for lane in lanes[:busy]:
        outcome, state, teller, listener = lane.outcome, lane.state, lane.teller, lane.listener
        lane.place[0] ^= (lane.place[0] ^ lane.pool[lane.pooled - 1]) & outcome.spent
        lane.pooled += outcome.spent
        lane.removed += outcome.removed
        ended |= lane.pooled - 1
        telling[tellers] = lane
        tellers += outcome.tells
        state[teller], state[listener] = outcome.teller, outcome.listener
    for lane in telling[:tellers]:
        tell(slots, lane, lane.listener)
    return ended >= 0


@cython.final
cdef class GraphRumours:
    """Runs on a graph whose rows are cut into slots of equal width, padded with the node count.

    A uniform place in a uniform slot of the infected nodes is a uniform arc from them. A
    run's draw must wait for the one before, so several runs take turns in the processor.
    """

    cdef slots_t slots
    cdef lane_t lanes[LANES]
    cdef const int32_t[::1] starters
    cdef int64_t nodes, random_starters
    cdef list arrays

    def __init__(self, const int32_t[::1] first, const int32_t[::1] owner,
                 const int32_t[:, ::1] listener, meeting, starters, random_starters):
        """`first` has two entries more than there are nodes. Given starters are distinct."""
        self.nodes = first.shape[0] - 2
        self.starters, self.random_starters = starters, random_starters
        cdef uint8_t[:, ::1] state = np.zeros((LANES, self.nodes + 1), np.uint8)
        cdef int32_t[:, ::1] pool = np.empty((LANES, owner.shape[0] + 8), np.int32)
        cdef int32_t[:, ::1] told = np.empty((LANES, self.nodes + 1), np.int32)
        cdef outcome_t* outcome
        self.arrays = [first, owner, listener, state, pool, told]
        self.slots.first, self.slots.width = &first[0], listener.shape[1]
        self.slots.listener = &listener[0, 0]
        if owner.shape[0]:
            self.slots.owner = &owner[0]
        for situation in range(32):
            teller, hearer, coin = situation >> 3, situation >> 1 & 3, situation & 1
            effect = 0
            if teller == INFECTED and hearer != PADDING:
                effect = CONTACT | (TELLS, meeting[coin], STOPS_TELLER)[hearer]
            tells, stops_listener, stops_teller = effect & 1, effect >> 1 & 1, effect >> 2 & 1
            teller += stops_teller
            outcome = &self.slots.outcome[situation]
            outcome.effect, outcome.tells, outcome.spent = effect, tells, -(teller == REMOVED)
            outcome.teller, outcome.listener = teller, hearer + tells + stops_listener
            outcome.removed = stops_listener + stops_teller
        for i in range(LANES):
            state[i, self.nodes] = PADDING
            self.lanes[i].state, self.lanes[i].pool = &state[i, 0], &pool[i, 0]
            self.lanes[i].told = &told[i, 0]

    cdef inline void begin(self, lane_t* lane, uint64_t key, int64_t run) noexcept nogil:
        cdef int64_t i
        cdef int32_t node
        for i in range(lane.size):
            lane.state[lane.told[i]] = SUSCEPTIBLE
        lane.rng, lane.run = rng_stream(key, run), run
        lane.size = lane.pooled = lane.removed = lane.peak = 0
        while lane.size < self.starters.shape[0] + self.random_starters:
            if self.random_starters:
                node = rng_below(&lane.rng, self.nodes)
            else:
                node = self.starters[lane.size]
            if lane.state[node] == SUSCEPTIBLE:
                lane.state[node] = INFECTED
                tell(&self.slots, lane, node)

    def run(self, uint64_t key, int64_t first_run, int64_t[::1] size, int64_t[::1] peak,
            int64_t[::1] heard):
        """Adds to `heard`, unless it is empty, how often each node was told."""
        cdef int64_t busy = min(<int64_t>LANES, size.shape[0]), begun = busy, i, turn
        cdef lane_t* lane
        cdef bint ready
        with nogil:
            for i in range(busy):
                self.begin(&self.lanes[i], key, first_run + i)
            while busy:
                ready = True
                for turn in range(busy - 1, -1, -1):
                    lane = &self.lanes[turn]
                    if lane.pooled:
                        continue
                    ready = False
                    size[lane.run - first_run], peak[lane.run - first_run] = lane.size, lane.peak
                    for i in range(lane.size if heard.shape[0] else 0):
                        heard[lane.told[i]] += 1
                    if begun < size.shape[0]:
                        self.begin(lane, key, first_run + begun)
                        begun += 1
                    else:
                        busy -= 1
                        lane[0], self.lanes[busy] = self.lanes[busy], lane[0]
                while ready:
                    ready = contact(&self.slots, self.lanes, busy)

    def trace(self, uint64_t key, int64_t run, uint8_t[::1] effects, int32_t[:, ::1] ends):
        """Write each contact of one run, with its teller and listener; return the starters."""
        cdef lane_t* lane = &self.lanes[0]
        cdef int64_t count = 0
        self.begin(lane, key, run)
        starters = np.array(<int32_t[:lane.size]>lane.told)
        with nogil:
            while lane.pooled:
                contact(&self.slots, lane, 1)
                effects[count] = lane.outcome.effect
                ends[count, 0], ends[count, 1] = lane.teller, lane.listener
                count += effects[count] != 0
        return starters
