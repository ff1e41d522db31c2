/* The extension module: the same names as twin.py. */
#include "kernel.h"

static PyMethodDef functions[] = {
    {"set_alphabet", set_alphabet, METH_VARARGS, NULL},
    {"encode", encode, METH_VARARGS, NULL},
    {"encode_families", encode_families, METH_VARARGS, NULL},
    {"hash_strings", hash_strings, METH_VARARGS, NULL},
    {"count_values", count_values, METH_VARARGS, NULL},
    {"count_cells", count_cells, METH_VARARGS, NULL},
    {"count_moments", count_moments, METH_VARARGS, NULL},
    {"weigh_words", weigh_words, METH_VARARGS, NULL},
    {"count_words", count_words, METH_VARARGS, NULL},
    {"count_texts", count_texts, METH_VARARGS, NULL},
    {"add_sparse", add_sparse, METH_VARARGS, NULL},
    {"find_entries", find_entries, METH_VARARGS, NULL},
    {"add_words", add_words, METH_VARARGS, NULL},
    {"add_rows", add_rows, METH_VARARGS, NULL},
    {"renumber", renumber, METH_VARARGS, NULL},
    {"find_bins", find_bins, METH_VARARGS, NULL},
    {"add_gaussian", add_gaussian, METH_VARARGS, NULL},
    {"softmax", softmax, METH_O, NULL},
    {"fill_sharing", fill_sharing, METH_VARARGS, NULL},
    {"group_rows", group_rows, METH_VARARGS, NULL},
    {"left_out_lifts", left_out_lifts, METH_VARARGS, NULL},
    {"pair_logs", pair_logs, METH_VARARGS, NULL},
    {"pair_margins", pair_margins, METH_VARARGS, NULL},
    {"gather_margins", gather_margins, METH_VARARGS, NULL},
    {"hash_tokens", hash_tokens, METH_O, NULL},
    {"distinct_ids", distinct_ids, METH_O, NULL},
    {"count_ids", count_ids, METH_VARARGS, NULL},
    {"index_table", index_table, METH_O, NULL},
    {"sum_evidence", sum_evidence, METH_VARARGS, NULL},
    {"split_fields", split_fields, METH_VARARGS, NULL},
    {"join_fields", join_fields, METH_O, NULL},
    {"strip_tags", strip_tags, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_compiled", NULL, -1, functions};

static bool seed_hash(void)
{
    PyObject *os = PyImport_ImportModule("os");
    PyObject *bytes = os ? PyObject_CallMethod(os, "urandom", "i", (int)sizeof hash_seed) : NULL;
    if (bytes)
        memcpy(&hash_seed, PyBytes_AsString(bytes), sizeof hash_seed);
    Py_XDECREF(bytes);
    Py_XDECREF(os);
    return bytes != NULL;
}

/* Returns a reference that is never given up, or NULL. */
static PyObject *add_type(PyObject *module, PyType_Spec *spec)
{
    PyObject *type = PyType_FromSpec(spec);
    return type && PyModule_AddType(module, (PyTypeObject *)type) == 0 ? type : NULL;
}

PyMODINIT_FUNC PyInit__compiled(void)
{
    PyObject *module = PyModule_Create(&definition);
    list_set_bits();
    if (module && !(seed_hash() && (memory_type = add_type(module, &memory_spec)) &&
                    (vocabulary_type = add_type(module, &vocabulary_spec)) &&
                    add_type(module, &row_plan_spec)))
        Py_CLEAR(module);
    return module;
}
