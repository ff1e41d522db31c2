/* The loops over a message's header fields and HTML tags. twin_mail.py says what each gives. */
#include "kernel.h"

enum { LONGEST_FIELD_NAME = 200, LONGEST_TAG_NAME = 21 };

INLINE bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

INLINE bool is_letter(char c)
{
    return (uint8_t)((c | 0x20) - 'a') < 26;
}

/* Find the end of a line, or of the last line that continues it. */
static const char *end_of_field(const char *at, const char *end)
{
    while ((at = memchr(at, '\n', (size_t)(end - at))) && at + 1 < end && is_blank(at[1]))
        at++;
    return at ? at : end;
}

static bool append_field(PyObject *fields, PyObject *rename, const char *at, const char *end)
{
    Py_ssize_t size = 0;
    while (size < end - at && at[size] >= '!' && at[size] <= '~' && at[size] != ':')
        size++;
    const char *colon = at + size;
    while (colon < end && is_blank(*colon))
        colon++;
    bool is_named = size && size <= LONGEST_FIELD_NAME && colon < end && *colon == ':';
    const char *value = is_named ? colon + 1 : at;
    PyObject *given = PyBytes_FromStringAndSize(at, is_named ? size : 0);
    PyObject *name = given ? PyObject_CallFunctionObjArgs(rename, given, NULL) : NULL;
    bool is_done = name == Py_None;
    if (name && !is_done) {
        PyObject *field = Py_BuildValue("Oy#", name, value, (Py_ssize_t)(end - value));
        is_done = field && PyList_Append(fields, field) == 0;
        Py_XDECREF(field);
    }
    Py_XDECREF(given);
    Py_XDECREF(name);
    return is_done;
}

PyObject *split_fields(PyObject *module, PyObject *args)
{
    const char *header;
    Py_ssize_t size;
    PyObject *rename;
    if (!PyArg_ParseTuple(args, "y#O", &header, &size, &rename))
        return NULL;
    PyObject *fields = PyList_New(0);
    for (Py_ssize_t at = 0; fields && at < size; at++) {
        if (header[at] == '\n')
            continue;
        const char *end = end_of_field(header + at, header + size);
        if (!append_field(fields, rename, header + at, end))
            Py_CLEAR(fields);
        at = end - header;
    }
    return fields;
}

/* Writes at most size + 1 bytes. */
static uint8_t *write_line(uint8_t *out, const uint8_t *value, Py_ssize_t size)
{
    uint8_t *start = out;
    bool after_word = false;
    for (Py_ssize_t i = 0; i < size; i++) {
        bool in_word = (value[i] != ' ') & ((uint8_t)(value[i] - '\t') > '\r' - '\t');
        *out = in_word ? value[i] : ' ';
        out += in_word | after_word;
        after_word = in_word;
    }
    out -= out > start && !after_word;
    *out++ = '\n';
    return out;
}

PyObject *join_fields(PyObject *module, PyObject *fields)
{
    Block lines = {0};
    Py_ssize_t n = PyList_Size(fields), name_size, size;
    Status status = n < 0 ? PYTHON_ERROR : OK;
    for (Py_ssize_t i = 0; i < n && status == OK; i++) {
        const char *name, *value;
        if (!PyArg_ParseTuple(PyList_GetItem(fields, i), "y#y#", &name, &name_size, &value, &size))
            status = PYTHON_ERROR;
        else if (!block_reserve(&lines, (size_t)(name_size + size + 2)))
            status = NO_MEMORY;
        else {
            uint8_t *colon = lines.data + lines.size + name_size;
            memcpy(lines.data + lines.size, name, (size_t)name_size);
            *colon = ':';
            lines.size = (size_t)(write_line(colon + 1, (uint8_t *)value, size) - lines.data);
        }
    }
    PyObject *result = status == OK
                           ? PyBytes_FromStringAndSize((char *)lines.data, (Py_ssize_t)lines.size)
                           : fail(status);
    free(lines.data);
    return result;
}

/* Add a tag's name to `names`. Returns whether it is among `breaks`, or -1 on an error. */
static int note_name(const char *at, PyObject *breaks, PyObject *names)
{
    char lower[LONGEST_TAG_NAME];
    Py_ssize_t size = 0;
    /* The tag's > ends this at the latest. */
    for (; size < LONGEST_TAG_NAME && (is_letter(*at) || (*at >= '0' && *at <= '9')); at++)
        lower[size++] = *at | 0x20;
    PyObject *name = PyBytes_FromStringAndSize(lower, size);
    int is_break = name && PySet_Add(names, name) == 0 ? PySet_Contains(breaks, name) : -1;
    Py_XDECREF(name);
    return is_break;
}

PyObject *strip_tags(PyObject *module, PyObject *args)
{
    const char *at;
    Py_ssize_t size;
    PyObject *breaks;
    if (!PyArg_ParseTuple(args, "y#O", &at, &size, &breaks))
        return NULL;
    char *text = malloc((size_t)size + 1), *out = text;
    PyObject *names = text ? PySet_New(NULL) : PyErr_NoMemory();
    for (const char *end = at + size; names && at < end;) {
        if (*at != '<') {
            *out++ = *at++;
            continue;
        }
        const char *close = at + 1;
        while (close < end && *close != '<' && *close != '>')
            close++;
        if (close == end || *close == '<' ||
            !(is_letter(at[1]) || at[1] == '!' || at[1] == '?' || at[1] == '/')) {
            *out++ = *at++;
            continue;
        }
        const char *name = at + 1 + (at[1] == '/');
        int is_break = is_letter(*name) ? note_name(name, breaks, names) : 0;
        if (is_break < 0)
            Py_CLEAR(names);
        if (is_break)
            *out++ = ' ';
        at = close + 1;
    }
    PyObject *result = names ? Py_BuildValue("y#N", text, (Py_ssize_t)(out - text), names) : NULL;
    free(text);
    return result;
}
