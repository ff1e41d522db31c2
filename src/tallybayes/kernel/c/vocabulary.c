/* Byte strings numbered in order of arrival: bytes, offsets and an open-addressed hash table. */
#include "hashing.h"

enum { SHORT_KEY = 11, GROUP = 256, CACHED_BITS = 14 };

PyObject *vocabulary_type;
uint64_t hash_seed; /* Random in each process, so that no input can be built to collide. */

/* By a key's size: which of its first bytes a slot holds, and the size as the slot records it.
 * The last entry, for any longer key, matches no slot. */
#define BYTES(n) (UINT64_MAX >> (64 - 8 * (n)))
static const struct {
    uint64_t head;
    uint32_t tail, size;
} MASKS[SHORT_KEY + 2] = {
    {0, 0, 1 << 24},
    {BYTES(1), 0, 2 << 24},
    {BYTES(2), 0, 3 << 24},
    {BYTES(3), 0, 4 << 24},
    {BYTES(4), 0, 5 << 24},
    {BYTES(5), 0, 6 << 24},
    {BYTES(6), 0, 7 << 24},
    {BYTES(7), 0, 8 << 24},
    {BYTES(8), 0, 9 << 24},
    {BYTES(8), BYTES(1), 10 << 24},
    {BYTES(8), BYTES(2), 11 << 24},
    {BYTES(8), BYTES(3), 12 << 24},
    {0, 0, 13 << 24},
};

/* The slot for a short key. With `padded`, 16 bytes from its start may be read. */
INLINE Slot short_slot(Span key, bool padded)
{
    size_t size = key.size <= SHORT_KEY ? key.size : SHORT_KEY + 1;
    uint64_t head = 0, tail = 0;
    if (padded) {
        head = load_little(key.data);
        tail = load_little(key.data + 8);
    } else if (size >= 8) {
        head = load_little(key.data);
        tail = load_little(key.data + size - 8) >> 8 >> 8 * (15 - size);
    } else {
        for (size_t i = 0; i < size; i++)
            head |= (uint64_t)key.data[i] << 8 * i;
    }
    return (Slot){head & MASKS[size].head, ((uint32_t)tail & MASKS[size].tail) | MASKS[size].size,
                  0};
}

INLINE Slot slot_for(Span key)
{
    if (key.size > SHORT_KEY)
        return (Slot){hash_bytes(key, hash_seed), UINT32_MAX, 0};
    return short_slot(key, false);
}

/* Where a probe starts. Vector instructions can multiply 32-bit numbers, but not 64-bit ones. */
INLINE uint32_t first_index(Slot slot, int bits)
{
    uint32_t x = ((uint32_t)slot.head ^ (uint32_t)hash_seed) * 0x9E3779B1u;
    x = (x ^ x >> 15 ^ (uint32_t)(slot.head >> 32)) * ((uint32_t)(hash_seed >> 32) | 1);
    x = (x ^ x >> 15 ^ slot.tail) * 0x85EBCA6Bu;
    return (x ^ x >> 15) * 0xC2B2AE35u >> (32 - bits);
}

INLINE Span key_at(const Vocabulary *self, int32_t id)
{
    const int64_t *offsets = (const int64_t *)self->offsets.data;
    return (Span){self->bytes.data + offsets[id], (size_t)(offsets[id + 1] - offsets[id])};
}

/* The key's slot, or the empty one where it belongs. */
INLINE Slot *probe(const Vocabulary *self, Span key, Slot wanted)
{
    size_t mask = ((size_t)1 << self->bits) - 1;
    for (size_t i = first_index(wanted, self->bits);; i = (i + 1) & mask) {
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
        size_t i = first_index(self->slots[old], bits);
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

/* Keys are numbered GROUP at a time. Most are short and in their first slot. These are found in
 * short loops without branches, whose cache misses overlap, and only the rest are probed for. */
typedef struct {
    uint64_t heads[GROUP];
    uint32_t tails[GROUP], first[GROUP];
    uint32_t rest[GROUP]; /* indices of keys */
    Span rest_keys[GROUP];
    size_t n_rest;
} Group;

INLINE void set_wanted(Group *group, size_t i, Slot wanted)
{
    group->heads[i] = wanted.head;
    group->tails[i] = wanted.tail;
}

INLINE Slot wanted_at(const Group *group, size_t i)
{
    return (Slot){group->heads[i], group->tails[i], 0};
}

/* Write the id in each key's first slot, and list the keys that it is not the id of. */
VECTORISED static void try_first_slots(const Vocabulary *self, Group *restrict group, size_t n,
                                       int32_t *restrict ids)
{
    const Slot *slots = self->slots;
    size_t n_rest = 0;
    for (size_t i = 0; i < n; i++)
        group->first[i] = first_index(wanted_at(group, i), self->bits);
    if (self->bits > CACHED_BITS) {
        UNROLLED
        for (size_t i = 0; i < n; i++)
            PREFETCH(&slots[group->first[i]]);
    }
    UNROLLED
    for (size_t i = 0; i < n; i++) {
        const Slot *slot = &slots[group->first[i]];
        ids[i] = (int32_t)slot->number - 1;
        group->rest[n_rest] = (uint32_t)i;
        n_rest += ((slot->head ^ group->heads[i]) | (slot->tail ^ group->tails[i])) != 0;
    }
    group->n_rest = n_rest;
}

/* Hash the long keys among the rest, and fetch the bytes that they will be compared with. */
INLINE void prepare_rest(const Vocabulary *self, Group *group)
{
    const int64_t *offsets = (const int64_t *)self->offsets.data;
    size_t mask = ((size_t)1 << self->bits) - 1, n = 0;
    uint32_t longer[GROUP];
    const Slot *first[GROUP];
    for (size_t k = 0; k < group->n_rest; k++) {
        /* A probe often runs on into the next cache line. */
        PREFETCH(&self->slots[(group->first[group->rest[k]] + 2) & mask]);
        longer[n] = (uint32_t)k;
        n += group->rest_keys[k].size > SHORT_KEY;
    }
    for (size_t j = 0; j < n; j++) {
        Slot wanted = slot_for(group->rest_keys[longer[j]]);
        set_wanted(group, group->rest[longer[j]], wanted);
        first[j] = &self->slots[first_index(wanted, self->bits)];
        PREFETCH(first[j]);
    }
    for (size_t j = 0; j < n; j++)
        PREFETCH(offsets + first[j]->number);
    for (size_t j = 0; j < n; j++)
        PREFETCH(self->bytes.data + offsets[first[j]->number - (first[j]->number > 0)]);
}

static Status probe_for_rest(Vocabulary *self, Group *group, bool add, int32_t *ids)
{
    Status status = OK;
    prepare_rest(self, group);
    for (size_t k = 0; k < group->n_rest && status == OK; k++) {
        size_t i = group->rest[k];
        Span key = group->rest_keys[k];
        Slot *slot = probe(self, key, wanted_at(group, i));
        if (slot->number || !add) {
            ids[i] = slot->number ? (int32_t)slot->number - 1 : UNSEEN;
        } else {
            ids[i] = self->n;
            status = insert(self, slot, key, wanted_at(group, i));
        }
    }
    return status;
}

INLINE Span word_at(const uint8_t *text, const uint32_t *edges, size_t i)
{
    return (Span){text + edges[2 * i], edges[2 * i + 1] - edges[2 * i]};
}

/* Close up the ids of known words, and return how many there are. */
INLINE size_t drop_unseen(int32_t *ids, size_t n)
{
    size_t kept = 0;
    for (size_t i = 0; i < n; i++) {
        int32_t id = ids[i];
        ids[kept] = id;
        kept += id >= 0;
    }
    return kept;
}

/* Append the ids of the known words among text[edges[2i]:edges[2i + 1]]. The text is padded. */
Status vocabulary_number(Vocabulary *self, const uint8_t *text, const uint32_t *edges, size_t n,
                         bool add, Block *ids)
{
    Status status = block_reserve(ids, n * sizeof(int32_t)) ? OK : NO_MEMORY;
    for (size_t done = 0; done < n && status == OK; done += GROUP, edges += 2 * GROUP) {
        size_t size = n - done < GROUP ? n - done : GROUP;
        int32_t *out = (int32_t *)(ids->data + ids->size);
        Group group;
        for (size_t i = 0; i < size; i++)
            set_wanted(&group, i, short_slot(word_at(text, edges, i), true));
        try_first_slots(self, &group, size, out);
        for (size_t k = 0; k < group.n_rest; k++)
            group.rest_keys[k] = word_at(text, edges, group.rest[k]);
        status = probe_for_rest(self, &group, add, out);
        ids->size += (add ? size : drop_unseen(out, size)) * sizeof(int32_t);
    }
    return status;
}

INLINE uint32_t lowest_bit(uint64_t bits)
{
#ifdef __GNUC__
    return (uint32_t)__builtin_ctzll(bits);
#else
    uint32_t n = 0;
    for (; !(bits & 1); bits >>= 1)
        n++;
    return n;
#endif
}

/* Missing strings fall at random, so they are numbered like the others, and put right here. */
INLINE void mark_missing(const Strings *strings, Py_ssize_t first, size_t n, int32_t *ids)
{
    enum { RUN = 56 }; /* Eight bytes hold this many bits, wherever in the first they start. */
    size_t i = 0;
    for (; strings->valid && i < n && first + (Py_ssize_t)i + 64 <= strings->n; i += RUN) {
        size_t bit = (size_t)(strings->first_bit + first) + i, size = n - i < RUN ? n - i : RUN;
        uint64_t missing = ~load_little(strings->valid + bit / 8) >> bit % 8;
        missing &= UINT64_MAX >> (64 - size);
        for (; missing; missing &= missing - 1)
            ids[i + lowest_bit(missing)] = MISSING;
    }
    for (; (strings->valid || strings->spans) && i < n; i++)
        ids[i] = is_present(strings, first + (Py_ssize_t)i) ? ids[i] : MISSING;
}

INLINE void want_strings(Group *group, Strings strings, Py_ssize_t first, size_t n)
{
    if (strings.spans || strings.end - bytes_at(&strings, first + (Py_ssize_t)n - 1).data < 16) {
        for (size_t i = 0; i < n; i++)
            set_wanted(group, i, short_slot(bytes_at(&strings, first + (Py_ssize_t)i), false));
        return;
    }
    for (size_t i = 0; i < n; i++) {
        Span key = bytes_at(&strings, first + (Py_ssize_t)i);
        PREFETCH((const void *)((uintptr_t)key.data + 2048)); /* for the next group */
        set_wanted(group, i, short_slot(key, true));
    }
}

static Status number_strings(Vocabulary *self, Strings strings, bool add, int32_t *ids)
{
    Status status = OK;
    for (Py_ssize_t first = 0; first < strings.n && status == OK; first += GROUP) {
        size_t n = strings.n - first < GROUP ? (size_t)(strings.n - first) : GROUP, n_present = 0;
        Group group;
        want_strings(&group, strings, first, n);
        try_first_slots(self, &group, n, ids + first);
        mark_missing(&strings, first, n, ids + first);
        for (size_t k = 0; k < group.n_rest; k++) {
            uint32_t i = group.rest[n_present] = group.rest[k];
            group.rest_keys[n_present] = bytes_at(&strings, first + i);
            n_present += is_present(&strings, first + i);
        }
        group.n_rest = n_present;
        status = probe_for_rest(self, &group, add, ids + first);
    }
    return status;
}

int32_t vocabulary_find(const Vocabulary *self, Span key)
{
    Slot *slot = probe(self, key, slot_for(key));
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

static PyObject *vocabulary_initials(Vocabulary *self, PyObject *object)
{
    Buffers buffers = {0};
    PyObject *result = NULL;
    Array ids = borrow(&buffers, object, 'i', 0);
    if (require(&buffers, all_in_range(ids.data, ids.rows, 0, self->n)) &&
        vocabulary_enter(self, false)) {
        result = PyBytes_FromStringAndSize(NULL, ids.rows);
        char *out = result ? PyBytes_AsString(result) : NULL;
        for (Py_ssize_t i = 0; out && i < ids.rows; i++) {
            Span key = key_at(self, ((int32_t *)ids.data)[i]);
            out[i] = key.size ? (char)key.data[0] : 0;
        }
        vocabulary_leave(self);
    }
    return finish_call(&buffers, OK, result);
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
    {"initials", (PyCFunction)vocabulary_initials, METH_O, NULL},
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
