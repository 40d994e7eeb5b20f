# A priority queue of arrivals whose times never run backwards.
#
# A binary heap decides the order. To keep it small, later arrivals wait in a ring of buckets,
# where most of those that a faster path overtakes are dropped without ever entering the heap.

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport realloc


cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll"(uint64_t bits)


cdef struct arrival_t:
    double time
    int32_t node
    int32_t parent


cdef struct waiting_t:
    arrival_t arrival
    int64_t next  # in its bucket; -1 ends the list


cdef struct queue_t:
    arrival_t* heap
    waiting_t* waiting
    int64_t in_heap, in_buckets, used, capacity
    int64_t* first  # of each bucket; -1 if it is empty
    uint64_t* occupied  # a bit for each bucket
    int64_t buckets  # a power of two, at least 64
    int64_t cursor  # this bucket and all before it have been emptied into the heap
    double origin, buckets_per_time


cdef inline int make_room(queue_t* queue, int64_t more) except -1 nogil:
    cdef int64_t capacity = 2 * (queue.in_heap + queue.used + more)
    cdef void* grown
    if capacity <= 2 * queue.capacity:
        return 0
    grown = realloc(queue.heap, capacity * sizeof(arrival_t))
    if grown != NULL:
        queue.heap = <arrival_t*>grown
        grown = realloc(queue.waiting, capacity * sizeof(waiting_t))
    if grown == NULL:
        raise MemoryError()
    queue.waiting, queue.capacity = <waiting_t*>grown, capacity
    return 0


cdef inline void sift_up(arrival_t* heap, int64_t at, arrival_t arrival) noexcept nogil:
    while at and heap[(at - 1) >> 1].time > arrival.time:
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at] = arrival


cdef inline void push_to_heap(queue_t* queue, arrival_t arrival) noexcept nogil:
    sift_up(queue.heap, queue.in_heap, arrival)
    queue.in_heap += 1


cdef inline double position(const queue_t* queue, double time) noexcept nogil:
    return (time - queue.origin) * queue.buckets_per_time


cdef inline void push(queue_t* queue, arrival_t arrival) noexcept nogil:
    cdef double place = position(queue, arrival.time)
    cdef int64_t bucket
    if (queue.in_heap + queue.in_buckets < 24
            or not queue.cursor + 1 <= place < queue.cursor + queue.buckets):
        push_to_heap(queue, arrival)
        return
    bucket = <int64_t>place & (queue.buckets - 1)
    queue.waiting[queue.used].arrival = arrival
    queue.waiting[queue.used].next = queue.first[bucket]
    queue.first[bucket] = queue.used
    queue.occupied[bucket >> 6] |= <uint64_t>1 << (bucket & 63)
    queue.used += 1
    queue.in_buckets += 1


cdef inline void empty_next_bucket(queue_t* queue, const double* earliest) noexcept nogil:
    cdef int64_t cursor = queue.cursor + 1, wrap = queue.buckets - 1, at
    cdef uint64_t bits = queue.occupied[(cursor & wrap) >> 6] >> (cursor & 63)
    while not bits:
        cursor = (cursor | 63) + 1
        bits = queue.occupied[(cursor & wrap) >> 6]
    cursor += lowest_bit(bits)
    queue.cursor, at = cursor, queue.first[cursor & wrap]
    queue.first[cursor & wrap] = -1
    queue.occupied[(cursor & wrap) >> 6] ^= <uint64_t>1 << (cursor & 63)
    while at >= 0:
        if queue.waiting[at].arrival.time == earliest[queue.waiting[at].arrival.node]:
            push_to_heap(queue, queue.waiting[at].arrival)
        at = queue.waiting[at].next
        queue.in_buckets -= 1


cdef inline arrival_t pop_from_heap(queue_t* queue) noexcept nogil:
    cdef arrival_t* heap = queue.heap
    cdef arrival_t first = heap[0]
    cdef int64_t last = queue.in_heap - 1, at = 0, child = 1
    # The hole sinks to a leaf without a branch to mispredict; the last entry then fills it.
    while child < last:
        child += heap[child + 1].time < heap[child].time
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    sift_up(heap, at, heap[last])
    queue.in_heap = last
    return first


cdef inline bint pop(queue_t* queue, const double* earliest, arrival_t* next) noexcept nogil:
    """Find the next arrival that is its node's earliest. False if none is left."""
    while True:
        while queue.in_buckets and (
            not queue.in_heap or position(queue, queue.heap[0].time) >= queue.cursor + 1
        ):
            empty_next_bucket(queue, earliest)
        if not queue.in_heap:
            queue.used = 0
            return False
        next[0] = pop_from_heap(queue)
        if next.time == earliest[next.node]:
            if not queue.in_buckets:
                queue.used = 0
                queue.cursor = <int64_t>min(position(queue, next.time), 1e15)
            return True
