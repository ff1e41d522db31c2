/* Byte strings numbered in order of arrival: bytes, offsets and an open-addressed hash table. */
#include "kernel.h"

enum { SHORT_KEY = 11, GROUP = 256, CACHED_BITS = 14 };

PyObject *vocabulary_type;
uint64_t hash_seed; /* Random in each process, so that no input can be built to collide. */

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

/* The slot for a key's first SHORT_KEY bytes. With `padded`, 16 from its start may be read. */
INLINE Slot short_slot(Span key, bool padded)
{
    static const uint8_t ones[32] = {255, 255, 255, 255, 255, 255, 255, 255,
                                     255, 255, 255, 255, 255, 255, 255, 255};
    size_t size = key.size < SHORT_KEY ? key.size : SHORT_KEY;
    uint64_t head = 0, tail = 0;
    if (padded) {
        head = load_little(key.data) & load_little(ones + 16 - size);
        tail = load_little(key.data + 8) & load_little(ones + 24 - size);
    } else if (size >= 8) {
        head = load_little(key.data);
        tail = load_little(key.data + size - 8) >> 8 >> 8 * (15 - size);
    } else {
        for (size_t i = 0; i < size; i++)
            head |= (uint64_t)key.data[i] << 8 * i;
    }
    return (Slot){head, (uint32_t)(tail | (size + 1) << 24), 0};
}

INLINE Slot long_slot(Span key)
{
    return (Slot){hash_bytes(key, hash_seed), UINT32_MAX, 0};
}

INLINE uint64_t hash_slot(Slot slot)
{
    return mix((slot.head ^ hash_seed) + slot.tail * (hash_seed | 1));
}

INLINE Span key_at(const Vocabulary *self, int32_t id)
{
    const int64_t *offsets = (const int64_t *)self->offsets.data;
    return (Span){self->bytes.data + offsets[id], (size_t)(offsets[id + 1] - offsets[id])};
}

/* The key's slot, or the empty one where it belongs. */
INLINE Slot *probe(const Vocabulary *self, Span key, Slot wanted, uint64_t hash)
{
    size_t mask = ((size_t)1 << self->bits) - 1;
    for (size_t i = (size_t)(hash >> (64 - self->bits));; i = (i + 1) & mask) {
        Slot *slot = &self->slots[i];
        if (!slot->number)
            return slot;
        if ((slot->head ^ wanted.head) | (slot->tail ^ wanted.tail))
            continue;
        if (key.size <= SHORT_KEY)
            return slot;
        Span held = key_at(self, (int32_t)slot->number - 1);
        if (held.size == key.size && memcmp(held.data, key.data, key.size) == 0)
            return slot;
    }
}

static bool rehash(Vocabulary *self, int bits)
{
    size_t size = (size_t)1 << bits;
    Slot *slots = allocate_zeroed(size, sizeof(Slot));
    if (!slots)
        return false;
    for (size_t old = 0; self->slots && old < (size_t)1 << self->bits; old++) {
        if (!self->slots[old].number)
            continue;
        size_t i = (size_t)(hash_slot(self->slots[old]) >> (64 - bits));
        while (slots[i].number)
            i = (i + 1) & (size - 1);
        slots[i] = self->slots[old];
    }
    free(self->slots);
    self->slots = slots;
    self->bits = bits;
    return true;
}

/* A collision costs a mispredicted branch, so a table that fits the cache is kept very sparse. */
INLINE bool overloaded(const Vocabulary *self)
{
    size_t size = (size_t)1 << self->bits, n = (size_t)self->n;
    if (self->bits < 12)
        return 16 * n > size;
    if (self->bits < 17)
        return 4 * n > size;
    return 8 * n > 5 * size;
}

static Status insert(Vocabulary *self, Slot *slot, Span key, Slot wanted)
{
    int64_t end = (int64_t)(self->bytes.size + key.size);
    if (self->n == INT32_MAX - 1)
        return TOO_LONG;
    if (!block_reserve(&self->offsets, sizeof end) || !block_reserve(&self->bytes, key.size))
        return NO_MEMORY;
    memcpy(self->bytes.data + self->bytes.size, key.data, key.size);
    memcpy(self->offsets.data + self->offsets.size, &end, sizeof end);
    self->bytes.size += key.size;
    self->offsets.size += sizeof end;
    *slot = wanted;
    slot->number = (uint32_t)++self->n;
    if (overloaded(self) && !rehash(self, self->bits + 1 + (self->bits < 16))) {
        slot->number = 0; /* Undo it, so that the table can never fill up. */
        self->n--;
        self->bytes.size -= key.size;
        self->offsets.size -= sizeof end;
        return NO_MEMORY;
    }
    return OK;
}

INLINE Status number_key(Vocabulary *self, Span key, Slot wanted, uint64_t hash, bool add,
                         int32_t *id)
{
    Slot *slot = probe(self, key, wanted, hash);
    if (slot->number || !add) {
        *id = slot->number ? (int32_t)slot->number - 1 : UNSEEN;
        return OK;
    }
    *id = self->n;
    return insert(self, slot, key, wanted);
}

/* Number up to GROUP keys. Each stage runs over all of them without branching, so that their
 * cache misses overlap; only keys that are long, new or displaced are left to probe for. */
INLINE Status number_group(Vocabulary *self, const Span *keys, const bool *present, size_t n,
                           bool padded, bool add, int32_t *ids)
{
    Slot wanted[GROUP];
    uint64_t hashes[GROUP];
    uint32_t longer[GROUP], rest[GROUP];
    size_t n_longer = 0, n_rest = 0;
    const Slot *slots = self->slots;
    const int64_t *offsets = (const int64_t *)self->offsets.data;
    int shift = 64 - self->bits;
    for (size_t i = 0; i < n; i++) {
        wanted[i] = short_slot(keys[i], padded);
        hashes[i] = hash_slot(wanted[i]);
        PREFETCH(&slots[hashes[i] >> shift]);
        longer[n_longer] = (uint32_t)i;
        n_longer += keys[i].size > SHORT_KEY;
    }
    for (size_t k = 0; k < n_longer; k++) {
        size_t i = longer[k];
        wanted[i] = long_slot(keys[i]);
        hashes[i] = hash_slot(wanted[i]);
        PREFETCH(&slots[hashes[i] >> shift]);
        wanted[i].tail--; /* No slot is like this, so its bytes get compared. */
    }
    for (size_t i = 0; i < n; i++) {
        Slot slot = slots[hashes[i] >> shift];
        bool has_key = !present || present[i];
        ids[i] = (int32_t)(slot.number * has_key) - 1; /* MISSING without a key */
        rest[n_rest] = (uint32_t)i;
        n_rest += has_key & (((slot.head ^ wanted[i].head) | (slot.tail ^ wanted[i].tail)) != 0);
    }
    for (size_t k = 0; k < n_longer; k++) {
        wanted[longer[k]].tail++;
        PREFETCH(offsets + (ids[longer[k]] + 1));
    }
    for (size_t k = 0; k < n_rest; k++) /* A probe often runs on into the next cache line. */
        PREFETCH(&slots[((hashes[rest[k]] >> shift) + 3) & (UINT64_MAX >> shift)]);
    for (size_t k = 0; k < n_longer; k++)
        PREFETCH(self->bytes.data + offsets[ids[longer[k]] + (ids[longer[k]] < 0)]);
    Status status = OK;
    for (size_t k = 0; k < n_rest && status == OK; k++) {
        size_t i = rest[k];
        status = number_key(self, keys[i], wanted[i], hashes[i], add, &ids[i]);
    }
    return status;
}

/* Append the ids of the known words among text[edges[2i]:edges[2i + 1]]. The text is padded. */
Status vocabulary_number(Vocabulary *self, const uint8_t *text, const uint32_t *edges, size_t n,
                         bool add, Block *ids)
{
    if (!block_reserve(ids, n * sizeof(int32_t)))
        return NO_MEMORY;
    int32_t *out = (int32_t *)(ids->data + ids->size);
    for (size_t first = 0; first < n; first += GROUP) {
        size_t size = n - first < GROUP ? n - first : GROUP;
        Span keys[GROUP];
        int32_t found[GROUP];
        for (size_t i = 0; i < size; i++, edges += 2)
            keys[i] = (Span){text + edges[0], edges[1] - edges[0]};
        Status status = number_group(self, keys, NULL, size, true, add, found);
        if (status != OK)
            return status;
        for (size_t i = 0; i < size; i++) {
            *out = found[i];
            out += found[i] >= 0;
        }
    }
    ids->size = (size_t)((uint8_t *)out - ids->data);
    return OK;
}

/* From row i on, number Arrow's strings for as long as they are missing, or short and in their
 * first slot. Returns the row that is not. 16 bytes may be read from the start of each. */
INLINE Py_ssize_t number_known(const Vocabulary *self, Strings strings, Py_ssize_t i,
                               Py_ssize_t end, int32_t *restrict ids)
{
    const Slot *slots = self->slots;
    int shift = 64 - self->bits;
    for (; i < end; i++) {
        if (!is_present(&strings, i)) {
            ids[i] = MISSING;
            continue;
        }
        Span key = bytes_at(&strings, i);
        if (key.size > SHORT_KEY)
            break;
        Slot wanted = short_slot(key, true);
        const Slot *slot = &slots[hash_slot(wanted) >> shift];
        if (slot->head != wanted.head || slot->tail != wanted.tail)
            break;
        ids[i] = (int32_t)slot->number - 1;
    }
    return i;
}

/* A table that fits the cache has no misses to overlap, so stages would only add work. */
static Status number_cached(Vocabulary *self, Strings strings, Py_ssize_t i, Py_ssize_t end,
                            bool add, int32_t *ids)
{
    Status status = OK;
    strings.spans = NULL; /* It is already, but saying so takes a test out of the loop. */
    for (; status == OK && (i = number_known(self, strings, i, end, ids)) < end; i++) {
        Span key = bytes_at(&strings, i);
        Slot wanted = key.size > SHORT_KEY ? long_slot(key) : short_slot(key, true);
        status = number_key(self, key, wanted, hash_slot(wanted), add, &ids[i]);
    }
    return status;
}

static Status number_strings(Vocabulary *self, Strings strings, bool add, int32_t *ids)
{
    Status status = OK;
    for (Py_ssize_t first = 0; first < strings.n && status == OK; first += GROUP) {
        Py_ssize_t end = strings.n - first < GROUP ? strings.n : first + GROUP;
        bool padded = strings.end && strings.end - bytes_at(&strings, end - 1).data >= 16;
        if (padded && self->bits <= CACHED_BITS) {
            status = number_cached(self, strings, first, end, add, ids);
            continue;
        }
        size_t n = (size_t)(end - first);
        Span keys[GROUP];
        bool present[GROUP];
        for (size_t i = 0; i < n; i++)
            keys[i] = bytes_at(&strings, first + (Py_ssize_t)i);
        for (size_t i = 0; i < n; i++)
            present[i] = is_present(&strings, first + (Py_ssize_t)i);
        status = padded ? number_group(self, keys, present, n, true, add, ids + first)
                        : number_group(self, keys, present, n, false, add, ids + first);
    }
    return status;
}

int32_t vocabulary_find(const Vocabulary *self, Span key)
{
    Slot wanted = key.size > SHORT_KEY ? long_slot(key) : short_slot(key, false);
    Slot *slot = probe(self, key, wanted, hash_slot(wanted));
    return slot->number ? (int32_t)slot->number - 1 : UNSEEN;
}

/* Adding moves the table, so it must not overlap with any other use. Call with the GIL held. */
bool vocabulary_enter(Vocabulary *self, bool add)
{
    if (self->users < 0 || (add && self->users)) {
        PyErr_SetString(PyExc_RuntimeError, "A model cannot learn while another thread uses it.");
        return false;
    }
    self->users = add ? -1 : self->users + 1;
    return true;
}

void vocabulary_leave(Vocabulary *self)
{
    self->users = self->users < 0 ? 0 : self->users - 1;
}

static PyObject *vocabulary_ids(Vocabulary *self, PyObject *args)
{
    PyObject *strings_object, *out_object;
    int add;
    if (!PyArg_ParseTuple(args, "OOp", &strings_object, &out_object, &add))
        return NULL;
    Buffers buffers = {0};
    Strings strings;
    Status status = PYTHON_ERROR;
    strings_open(&buffers, strings_object, &strings);
    Array out = borrow(&buffers, out_object, 'i', WRITABLE);
    if (require(&buffers, out.rows == strings.n) && vocabulary_enter(self, add)) {
        Py_BEGIN_ALLOW_THREADS
        status = number_strings(self, strings, add, out.data);
        Py_END_ALLOW_THREADS
        vocabulary_leave(self);
    }
    strings_close(&strings);
    return finish_call(&buffers, status, NULL);
}

static PyObject *vocabulary_key(Vocabulary *self, PyObject *number)
{
    Py_ssize_t id = PyNumber_AsSsize_t(number, PyExc_IndexError);
    if (PyErr_Occurred() || !vocabulary_enter(self, false))
        return NULL;
    vocabulary_leave(self);
    if (id < 0 || id >= self->n)
        return fail(OUT_OF_RANGE);
    Span key = key_at(self, (int32_t)id);
    return PyBytes_FromStringAndSize((const char *)key.data, (Py_ssize_t)key.size);
}

static PyObject *vocabulary_packed(Vocabulary *self, PyObject *unused)
{
    if (!vocabulary_enter(self, false))
        return NULL;
    PyObject *result = Py_BuildValue("y#y#", self->offsets.data, (Py_ssize_t)self->offsets.size,
                                     self->bytes.data, (Py_ssize_t)self->bytes.size);
    vocabulary_leave(self);
    return result;
}

static Py_ssize_t vocabulary_length(Vocabulary *self)
{
    return self->n;
}

static void vocabulary_free(Vocabulary *self)
{
    PyTypeObject *type = Py_TYPE((PyObject *)self);
    free(self->slots);
    free(self->bytes.data);
    free(self->offsets.data);
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyObject *vocabulary_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    Vocabulary *self = (Vocabulary *)PyType_GenericAlloc(type, 0);
    int64_t zero = 0;
    if (self && !(rehash(self, 6) && block_reserve(&self->bytes, 0) &&
                  block_append(&self->offsets, &zero, sizeof zero))) {
        Py_DECREF((PyObject *)self);
        return PyErr_NoMemory();
    }
    return (PyObject *)self;
}

static PyMethodDef methods[] = {
    {"ids", (PyCFunction)vocabulary_ids, METH_VARARGS, NULL},
    {"key", (PyCFunction)vocabulary_key, METH_O, NULL},
    {"packed", (PyCFunction)vocabulary_packed, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};
static PyType_Slot slots[] = {
    {Py_tp_new, vocabulary_new},
    {Py_tp_dealloc, vocabulary_free},
    {Py_sq_length, vocabulary_length},
    {Py_tp_methods, methods},
    {0, NULL},
};
PyType_Spec vocabulary_spec = {"tallybayes.kernel.Vocabulary", sizeof(Vocabulary), 0,
                               Py_TPFLAGS_DEFAULT, slots};

uint64_t stable_hash(Span key)
{
    return hash_bytes(key, 0);
}

PyObject *hash_strings(PyObject *module, PyObject *args)
{
    PyObject *strings_object, *out_object;
    if (!PyArg_ParseTuple(args, "OO", &strings_object, &out_object))
        return NULL;
    Buffers buffers = {0};
    Strings strings;
    strings_open(&buffers, strings_object, &strings);
    Array out = borrow(&buffers, out_object, 'q', WRITABLE);
    if (require(&buffers, out.rows == strings.n)) {
        Py_BEGIN_ALLOW_THREADS
        for (Py_ssize_t i = 0; i < strings.n; i++) {
            Span key = string_at(&strings, i);
            ((uint64_t *)out.data)[i] = key.data ? stable_hash(key) : 0;
        }
        Py_END_ALLOW_THREADS
    }
    strings_close(&strings);
    return finish_call(&buffers, OK, NULL);
}
