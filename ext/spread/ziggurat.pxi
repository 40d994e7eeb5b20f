# Marsaglia and Tsang's ziggurat gives 98% of exponential draws without a logarithm.

from libc.math cimport exp, log
from libc.stdint cimport int64_t, uint64_t
from rng cimport rng_next, rng_t, rng_uniform

cdef enum:
    LAYERS = 256

cdef double TAIL = 7.69711747013104972
cdef double[LAYERS + 1] layer_width
cdef double[LAYERS + 1] layer_floor


cdef void build_ziggurat() noexcept:
    cdef double area = (TAIL + 1) * exp(-TAIL)
    cdef int layer
    layer_width[0], layer_width[1], layer_floor[1] = TAIL + 1, TAIL, exp(-TAIL)
    for layer in range(2, LAYERS):
        layer_floor[layer] = layer_floor[layer - 1] + area / layer_width[layer - 1]
        layer_width[layer] = -log(layer_floor[layer])
    layer_width[LAYERS], layer_floor[LAYERS] = 0, 1


build_ziggurat()


cdef inline double exponential(rng_t* rng) noexcept nogil:
    cdef uint64_t bits
    cdef int layer
    cdef double x, low
    while True:
        bits = rng_next(rng)
        layer = bits & (LAYERS - 1)
        x = <double><int64_t>(bits >> 11) * (1.0 / 9007199254740992.0) * layer_width[layer]
        if x < layer_width[layer + 1]:
            return x
        if layer == 0:
            return TAIL - log(rng_uniform(rng))
        low = layer_floor[layer]
        if low + rng_uniform(rng) * (layer_floor[layer + 1] - low) < exp(-x):
            return x
