/* Hashes that are the same in every process, for sampling rows and storing tokens. */
#include "hashing.h"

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
