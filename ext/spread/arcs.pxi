# Drawing which arcs of a node are live, for every kernel that follows cascades.

from arrivals cimport lowest_bit
from libc.math cimport log1p
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from rng cimport rng_mix, rng_next, rng_t, rng_uniform

include "ziggurat.pxi"


cdef extern from "coins.h" nogil:
    uint32_t coins_below(uint64_t low, uint64_t high, const uint8_t* limits, uint32_t* tied)
    void add_to_eight(int64_t* out, const int64_t* values, int64_t base)
    void prefetch "__builtin_prefetch"(const void* address)

cpdef enum:
    LANES = 16

cdef enum:
    WAITING_HITS = 1024

cdef double RARE = 0.07  # Below this chance, jumping between successes beats flipping coins.

# For each byte, the places of its set bits, and how many there are.
cdef int64_t[256][8] set_places
cdef uint8_t[256] set_count


cdef void list_set_bits() noexcept:
    cdef int byte, place
    for byte in range(256):
        for place in range(8):
            if byte >> place & 1:
                set_places[byte][set_count[byte]] = place
                set_count[byte] += 1


list_set_bits()


# An arc's chance is (coarse + fine) / 256. One random byte settles 255 flips in 256.
cdef struct network_t:
    int64_t nodes
    const int64_t* offset  # NULL for a complete graph
    const int32_t* target
    const uint8_t* coarse
    const float* fine
    int64_t per_arc  # all bits set if each arc has its own chance; 0 if they share the first 16
    double gap_scale  # positive if successes are so rare that it pays to jump between them
    const uint32_t* slices  # for thresholds: each arc's start and width among its target's draws


cdef network_t network_of(arcs) except *:
    """Pointers into an `Arcs`, which the caller keeps alive."""
    cdef const int64_t[::1] offset = arcs.offset
    cdef const int32_t[::1] target = arcs.target
    cdef const uint8_t[:, ::1] coarse = arcs.coarse
    cdef const float[:, ::1] fine = arcs.fine
    cdef const uint32_t[:, ::1] slices = arcs.slices
    cdef network_t net = network_t(arcs.nodes, NULL, NULL, &coarse[0, 0], &fine[0, 0], 0, 0, NULL)
    if offset.shape[0]:
        net.offset = &offset[0]
    if target.shape[0]:
        net.target = &target[0]
    if slices.shape[0]:
        net.slices = &slices[0, 0]
    elif arcs.chance is None:
        net.per_arc = -1
    elif arcs.chance < RARE:
        net.gap_scale = -1 / log1p(-max(arcs.chance, 1e-17))
    return net


cdef inline uint64_t rng_at(uint64_t state, uint64_t place) noexcept nogil:
    return rng_mix(state + place * 0x9E3779B97F4A7C15ULL)


cdef struct dice_t:
    rng_t rng
    int64_t gap  # failures before the next success; they carry over from node to node
    int64_t next_gap  # drawn early, so that a mispredicted branch does not wait for it
    uint64_t thresholds  # the stream whose v-th number chooses the live arc into v


cdef inline int64_t draw_gap(const network_t* net, rng_t* rng) noexcept nogil:
    return <int64_t>(exponential(rng) * net.gap_scale)


cdef inline dice_t dice_of(const network_t* net, rng_t rng) noexcept nogil:
    cdef dice_t dice
    dice.rng, dice.gap, dice.next_gap, dice.thresholds = rng, 0, 0, 0
    if net.gap_scale:
        dice.gap = draw_gap(net, &dice.rng)
        dice.next_gap = draw_gap(net, &dice.rng)
    if net.slices:
        dice.thresholds = rng_next(&dice.rng)
    return dice


cdef inline int64_t attempt(const network_t* net, dice_t* dice, int64_t u,
                            int64_t* hit) noexcept nogil:
    """Try each arc of u. A success is listed as u << 32 | the arc's place among u's."""
    cdef int64_t first = net.offset[u] if net.offset else 0
    cdef int64_t degree = net.offset[u + 1] - first if net.offset else net.nodes - 1
    cdef int64_t hits = 0, place = 0, tag = u << 32, arc
    cdef uint32_t won, tied, real, lane
    cdef uint64_t low
    if net.gap_scale:
        while dice.gap < degree:
            hit[hits] = tag + dice.gap
            hits += 1
            dice.gap += 1 + dice.next_gap
            dice.next_gap = draw_gap(net, &dice.rng)
        dice.gap -= degree
        return hits
    if net.slices:
        # A node's draw is computed afresh at each arc, which is quicker than a load.
        for arc in range(first, first + degree):
            low = rng_at(dice.thresholds, net.target[arc]) >> 33
            hit[hits] = tag + arc - first
            hits += <uint32_t>(low - net.slices[2 * arc]) < net.slices[2 * arc + 1]
        return hits
    while True:
        arc, low = (first + place) & net.per_arc, rng_next(&dice.rng)
        won = coins_below(low, rng_next(&dice.rng), net.coarse + arc, &tied)
        real = (1 << min(degree - place, LANES)) - 1
        won, tied = won & real, tied & real
        while tied:
            lane = lowest_bit(tied)
            won |= (rng_uniform(&dice.rng) < net.fine[arc + lane]) << lane
            tied &= tied - 1
        add_to_eight(hit + hits, set_places[won & 255], tag + place)
        hits += set_count[won & 255]
        add_to_eight(hit + hits, set_places[won >> 8], tag + place + 8)
        hits += set_count[won >> 8]
        place += LANES
        if place >= degree:
            return hits


cdef inline int32_t hit_target(const network_t* net, int64_t hit) noexcept nogil:
    cdef int32_t u = hit >> 32, place = <int32_t>hit
    return net.target[net.offset[u] + place] if net.offset else place + (place >= u)
