/* The hash of a byte string, which the vocabulary needs inline. */
#include "kernel.h"

INLINE uint64_t mix(uint64_t x)
{
    x *= UINT64_C(0x9E3779B97F4A7C15);
    return (x ^ x >> 32) * UINT64_C(0xD6E8FEB86659FD93);
}

INLINE uint64_t load_little(const uint8_t *p)
{
    return (uint64_t)p[0] | (uint64_t)p[1] << 8 | (uint64_t)p[2] << 16 | (uint64_t)p[3] << 24 |
           (uint64_t)p[4] << 32 | (uint64_t)p[5] << 40 | (uint64_t)p[6] << 48 |
           (uint64_t)p[7] << 56;
}

/* Eight bytes at a time; the last eight overlap those before. */
INLINE uint64_t hash_bytes(Span key, uint64_t seed)
{
    uint64_t hash = mix(seed + key.size + 1), last = 0;
    for (size_t i = 0; i + 8 < key.size; i += 8)
        hash = mix((hash ^ hash >> 29) ^ load_little(key.data + i));
    if (key.size >= 8)
        last = load_little(key.data + key.size - 8);
    else
        for (size_t i = 0; i < key.size; i++)
            last |= (uint64_t)key.data[i] << 8 * i;
    return mix((hash ^ hash >> 29) ^ last);
}
