# A list of 64-bit numbers that grows without the GIL.

from libc.stdint cimport int64_t
from libc.stdlib cimport realloc


cdef struct list_t:
    int64_t* item
    int64_t capacity


cdef inline int64_t* with_room(list_t* items, int64_t needed) except NULL nogil:
    cdef void* grown
    if needed >= items.capacity:
        grown = realloc(items.item, (2 * needed + 64) * sizeof(int64_t))
        if grown == NULL:
            with gil:
                raise MemoryError()
        items.item, items.capacity = <int64_t*>grown, 2 * needed + 64
    return items.item
