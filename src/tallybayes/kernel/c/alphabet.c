/* Asking alphabet.py about characters, from loops that otherwise run without the GIL. */
#include "text.h"

Alphabet word_alphabet, family_alphabet;
static PyObject *fold;

PyObject *set_alphabet(PyObject *module, PyObject *args)
{
    if (!PyArg_ParseTuple(args, "OOO", &word_alphabet.describe, &family_alphabet.describe, &fold))
        return NULL;
    Py_INCREF(word_alphabet.describe);
    Py_INCREF(family_alphabet.describe);
    Py_INCREF(fold);
    Py_RETURN_NONE;
}

uint32_t describe_character(Splitter *s, Alphabet *alphabet, uint32_t c)
{
    if (s->status != OK)
        return SEPARATOR;
    PyEval_RestoreThread(s->thread);
    PyObject *answer = PyObject_CallFunction(alphabet->describe, "I", c);
    if (answer)
        alphabet->traits[c] = (uint32_t)PyLong_AsUnsignedLong(answer);
    else
        s->status = PYTHON_ERROR;
    Py_XDECREF(answer);
    s->thread = PyEval_SaveThread();
    return s->status == OK ? alphabet->traits[c] : SEPARATOR;
}

Span fold_run(Splitter *s, Span run)
{
    char *data;
    Py_ssize_t size;
    s->folded.size = 0;
    PyEval_RestoreThread(s->thread);
    PyObject *bytes = PyObject_CallFunction(fold, "y#", run.data, (Py_ssize_t)run.size);
    if (!bytes || PyBytes_AsStringAndSize(bytes, &data, &size) < 0)
        s->status = PYTHON_ERROR;
    else if (!block_append(&s->folded, data, (size_t)size))
        s->status = NO_MEMORY;
    Py_XDECREF(bytes);
    s->thread = PyEval_SaveThread();
    return (Span){s->folded.data, s->folded.size};
}

void splitter_free(Splitter *s)
{
    free(s->words.text.data);
    free(s->words.edges.data);
    free(s->extras.text.data);
    free(s->extras.edges.data);
    free(s->spaced.data);
    free(s->folded.data);
}
