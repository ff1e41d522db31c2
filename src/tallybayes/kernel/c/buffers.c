/* Memory passing between Python and the loops. All sizes and indices are checked here. */
#include "kernel.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

PyObject *fail(Status status)
{
    if (status == NO_MEMORY)
        PyErr_NoMemory();
    else if (status == OUT_OF_RANGE)
        PyErr_SetString(PyExc_IndexError, "an index is out of range");
    else if (status == TOO_LONG)
        PyErr_SetString(PyExc_OverflowError, "a text or vocabulary is too large for 32 bits");
    return NULL;
}

/* Faulting in a large table 4 kB at a time costs as much as filling it. */
static void *prefer_huge_pages(void *data, size_t size)
{
#ifdef MADV_HUGEPAGE
    if (data && size >= (size_t)4 << 20) {
        size_t before = (uintptr_t)data % 4096;
        madvise((void *)((uintptr_t)data - before), size + before, MADV_HUGEPAGE);
    }
#endif
    return data;
}

void *allocate_zeroed(size_t count, size_t size)
{
    return prefer_huge_pages(calloc(count + 1, size), count * size);
}

bool block_grow(Block *block, size_t size)
{
    size_t doubled = block->capacity ? 2 * block->capacity : 1024;
    size_t capacity = size + PADDING > doubled ? size + PADDING : doubled;
    uint8_t *data = prefer_huge_pages(realloc(block->data, capacity), capacity);
    if (!data)
        return false;
    block->data = data;
    block->capacity = capacity;
    return true;
}

bool block_append(Block *block, const void *data, size_t size)
{
    if (!block_reserve(block, size))
        return false;
    memcpy(block->data + block->size, data, size);
    block->size += size;
    return true;
}

/* A block handed to Python without a copy. */
typedef struct {
    PyObject_HEAD
    Block block;
} Memory;

PyObject *memory_type;

static int memory_get_buffer(PyObject *self, Py_buffer *view, int flags)
{
    Block *block = &((Memory *)self)->block;
    return PyBuffer_FillInfo(view, self, block->data, (Py_ssize_t)block->size, 0, flags);
}

static void memory_free(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    free(((Memory *)self)->block.data);
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyType_Slot memory_slots[] = {
    {Py_bf_getbuffer, memory_get_buffer},
    {Py_tp_dealloc, memory_free},
    {0, NULL},
};
PyType_Spec memory_spec = {"tallybayes.kernel.Memory", sizeof(Memory), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, memory_slots};

/* Give the blocks to Python if status is OK, and free them otherwise. */
PyObject *blocks_to_tuple(Status status, Block *blocks, int n)
{
    PyObject *tuple = status == OK ? PyTuple_New(n) : fail(status);
    for (int i = 0; i < n; i++) {
        Memory *memory =
            tuple ? (Memory *)PyType_GenericAlloc((PyTypeObject *)memory_type, 0) : NULL;
        if (memory) {
            uint8_t *fitted = realloc(blocks[i].data, blocks[i].size + 1);
            memory->block = (Block){fitted ? fitted : blocks[i].data, blocks[i].size, 0};
            PyTuple_SetItem(tuple, i, (PyObject *)memory);
        } else {
            free(blocks[i].data);
            Py_CLEAR(tuple);
        }
    }
    return tuple;
}

bool require(Buffers *buffers, bool condition)
{
    if (!buffers->failed && !condition) {
        PyErr_SetString(PyExc_ValueError, "an array has the wrong type, shape or contents");
        buffers->failed = true;
    }
    return !buffers->failed;
}

static bool has_type(const Py_buffer *view, char type)
{
    if (type == 'd' || type == 'f' || type == 'O')
        return view->format[0] == type;
    if (!strchr("ilq", view->format[0]))
        return false;
    return type == 'o' || view->itemsize == (type == 'i' ? 4 : 8);
}

/* type is 'd' (float64), 'f' (float32), 'i' (int32), 'q' (int64), 'o' (either integer), 'O' (Python
 * objects) or 'B' (any bytes). */
Array borrow(Buffers *buffers, PyObject *object, char type, int flags)
{
    Array none = {NULL, 0, 0, 0};
    if (buffers->failed || (object == Py_None && flags & OPTIONAL))
        return none;
    if (buffers->n == MOST_BUFFERS) {
        PyErr_SetString(PyExc_SystemError, "a kernel function borrows more than MOST_BUFFERS");
        buffers->failed = true;
        return none;
    }
    Py_buffer *view = &buffers->views[buffers->n];
    int request = PyBUF_FORMAT | (flags & STRIDED ? PyBUF_STRIDES : PyBUF_C_CONTIGUOUS);
    if (PyObject_GetBuffer(object, view, request | (flags & WRITABLE ? PyBUF_WRITABLE : 0)) < 0) {
        buffers->failed = true;
        return none;
    }
    buffers->n++;
    if (type == 'B')
        return (Array){view->buf, view->len, 1, 1};
    Py_ssize_t size = view->itemsize;
    if (!require(buffers, has_type(view, type) && view->ndim == (flags & MATRIX ? 2 : 1)))
        return none;
    bool aligned = !view->len || (uintptr_t)view->buf % (size_t)size == 0;
    if (!require(buffers, aligned && view->strides[0] % size == 0))
        return none;
    return (Array){view->buf, view->shape[0], flags & MATRIX ? view->shape[1] : 1,
                   view->strides[0] / size};
}

void release_buffers(Buffers *buffers)
{
    while (buffers->n)
        PyBuffer_Release(&buffers->views[--buffers->n]);
}

/* Release the buffers, and return the result (None if NULL) unless something failed. */
PyObject *finish_call(Buffers *buffers, Status status, PyObject *result)
{
    release_buffers(buffers);
    if (buffers->failed || status != OK || PyErr_Occurred()) {
        Py_XDECREF(result);
        return fail(status);
    }
    return result ? result : Py_NewRef(Py_None);
}

VECTORISED bool all_in_range(const int32_t *ids, Py_ssize_t n, int64_t low, int64_t limit)
{
    int32_t least = INT32_MAX, most = INT32_MIN;
    for (Py_ssize_t i = 0; i < n; i++) {
        least = ids[i] < least ? ids[i] : least;
        most = ids[i] > most ? ids[i] : most;
    }
    return n == 0 || (least >= low && most < limit);
}

/* Whether offsets never fall, and stay between 0 and limit. Exactly one array is given. */
VECTORISED bool ascending(const int32_t *offsets32, const int64_t *offsets64, Py_ssize_t n,
                          int64_t limit)
{
    int falls = 0;
    if (n < 1)
        return false;
    if (offsets64) {
        for (Py_ssize_t i = 1; i < n; i++)
            falls |= offsets64[i] < offsets64[i - 1];
        return !falls && offsets64[0] >= 0 && offsets64[n - 1] <= limit;
    }
    for (Py_ssize_t i = 1; i < n; i++)
        falls |= offsets32[i] < offsets32[i - 1];
    return !falls && offsets32[0] >= 0 && offsets32[n - 1] <= limit;
}

Labels borrow_labels(Buffers *buffers, PyObject *classes_object, PyObject *weights_object,
                     Py_ssize_t n_rows, Py_ssize_t n_classes)
{
    Array classes = borrow(buffers, classes_object, 'i', 0);
    Array weights = borrow(buffers, weights_object, 'd', OPTIONAL);
    require(buffers, classes.rows == n_rows && (!weights.data || weights.rows == n_rows) &&
                         all_in_range(classes.data, n_rows, 0, n_classes));
    return (Labels){classes.data, weights.data};
}

Bags borrow_bags(Buffers *buffers, PyObject *triple, Py_ssize_t n_ids)
{
    PyObject *objects[3] = {NULL, NULL, NULL};
    if (require(buffers, PyTuple_Check(triple) && PyTuple_Size(triple) == 3))
        for (int i = 0; i < 3; i++)
            objects[i] = PyTuple_GetItem(triple, i);
    Array starts = borrow(buffers, objects[0], 'q', 0);
    Array ids = borrow(buffers, objects[1], 'i', 0);
    Array amounts = borrow(buffers, objects[2], 'd', OPTIONAL);
    if (require(buffers, objects[2] == Py_None || amounts.rows == ids.rows))
        require(buffers, ascending(NULL, starts.data, starts.rows, ids.rows) &&
                             all_in_range(ids.data, ids.rows, 0, n_ids));
    return (Bags){ids.data, starts.data, amounts.data, starts.rows - 1};
}

/* Point at the UTF-8 of a str or at a bytes object, which `owners` then keeps alive while the
 * GIL is released. None and NaN are missing. */
static bool span_of(PyObject *object, Span *span, PyObject *owners)
{
    Py_ssize_t size = 0;
    const char *data = NULL;
    if (PyList_Append(owners, object) < 0)
        return false;
    if (PyUnicode_CheckExact(object) || PyUnicode_Check(object)) {
        data = PyUnicode_AsUTF8AndSize(object, &size);
        if (!data) { /* A lone surrogate. */
            PyErr_Clear();
            PyObject *bytes = PyUnicode_AsEncodedString(object, "utf-8", "surrogatepass");
            bool kept = bytes && span_of(bytes, span, owners);
            Py_XDECREF(bytes);
            return kept;
        }
    } else if (PyBytes_Check(object)) {
        PyBytes_AsStringAndSize(object, (char **)&data, &size);
    } else if (object != Py_None && !(PyFloat_Check(object) && isnan(PyFloat_AsDouble(object)))) {
        PyErr_SetString(PyExc_TypeError, "expected str, bytes or None");
        return false;
    }
    *span = (Span){(const uint8_t *)data, (size_t)size};
    return true;
}

/* Read a list, or else `array`. A column tends to hold the same few objects again and again, so
 * recent ones are remembered by their address. */
static bool open_objects(PyObject *list, Array array, Strings *strings)
{
    enum { RECENT_BITS = 12 };
    strings->n = list ? PyList_Size(list) : array.rows;
    int bits = strings->n >> RECENT_BITS ? RECENT_BITS : 1;
    struct {
        PyObject *object;
        Span span;
    } *recent = calloc((size_t)1 << bits, sizeof *recent);
    strings->spans = malloc(((size_t)strings->n + 1) * sizeof(Span));
    strings->owners = recent && strings->spans ? PyList_New(0) : PyErr_NoMemory();
    bool ok = strings->owners != NULL;
    for (Py_ssize_t i = 0; ok && i < strings->n; i++) {
        PyObject *object =
            list ? PyList_GetItem(list, i) : ((PyObject **)array.data)[i * array.stride];
        if (!object && !list)
            object = Py_None; /* As NumPy reads an unfilled cell. */
        size_t at = (size_t)((uintptr_t)object * UINT64_C(0x9E3779B97F4A7C15) >> (64 - bits));
        if (!object) {
            ok = false;
        } else if (recent[at].object != object) {
            recent[at].object = object;
            ok = span_of(object, &recent[at].span, strings->owners);
        }
        strings->spans[i] = recent[at].span;
    }
    free(recent);
    return ok;
}

void strings_open(Buffers *buffers, PyObject *object, Strings *strings)
{
    PyObject *offsets_object, *data_object, *valid_object;
    *strings = (Strings){0};
    if (buffers->failed)
        return;
    if (!PyTuple_Check(object)) {
        PyObject *list = PyList_Check(object) ? object : NULL;
        Array array = list ? (Array){0} : borrow(buffers, object, 'O', STRIDED);
        buffers->failed = buffers->failed || !open_objects(list, array, strings);
        return;
    }
    if (!PyArg_ParseTuple(object, "OOOn", &offsets_object, &data_object, &valid_object,
                          &strings->first_bit)) {
        buffers->failed = true;
        return;
    }
    Array offsets = borrow(buffers, offsets_object, 'o', 0);
    bool is_64_bit = !buffers->failed && buffers->views[buffers->n - 1].itemsize == 8;
    Array data = borrow(buffers, data_object, 'B', 0);
    Array valid = borrow(buffers, valid_object, 'B', OPTIONAL);
    strings->n = offsets.rows - 1;
    strings->offsets64 = is_64_bit ? offsets.data : NULL;
    strings->offsets32 = is_64_bit ? NULL : offsets.data;
    strings->data = data.rows ? data.data : (const uint8_t *)"";
    strings->end = strings->data + data.rows;
    strings->valid = valid.data;
    require(buffers, ascending(strings->offsets32, strings->offsets64, offsets.rows, data.rows) &&
                         strings->first_bit >= 0 &&
                         (!valid.data || strings->first_bit <= 8 * valid.rows - strings->n));
}

void strings_close(Strings *strings)
{
    free(strings->spans);
    Py_XDECREF(strings->owners);
}
