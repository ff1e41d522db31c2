/* Splitting text into a bag of words, and numbering them. */
#include "text.h"

#if defined(__SSE2__) && !defined(TALLYBAYES_PORTABLE)
#include <emmintrin.h>
#define HAVE_SSE2
#endif

enum { BYTES_PER_WORD = 5 }; /* A low guess, so that the ids seldom have to move as they grow. */

typedef struct {
    int ngrams, digits, positional;
    Span prefix;
} Options;

/* Text outside ASCII is rewritten so that only ASCII separates words --------------------- */

/* Append a run's words to s->spaced. Unless it is `folded` already, fold it character by
 * character, and give up with false on meeting one that depends on its neighbours. */
static bool space_run(Splitter *s, Span run, bool folded)
{
    if (!reserve(s, &s->spaced, 10 * run.size + 2))
        return true;
    uint8_t *out = s->spaced.data + s->spaced.size;
    uint32_t previous = 0;
    size_t streak = 0; /* How many characters of an unspaced script have just passed. */
    for (const uint8_t *at = run.data, *end = at + run.size; at < end;) {
        uint32_t c = read_character(&at, end), traits = traits_of(s, &word_alphabet, c);
        if (!folded && traits & IN_CONTEXT)
            return false;
        c = folded ? c : traits >> FOLDED_SHIFT;
        uint32_t role = traits & ROLE;
        if (role == INVISIBLE)
            continue;
        if (role == SEPARATOR || (role == UNSPACED ? streak != 1 : streak != 0))
            *out++ = ' ';
        if (role == UNSPACED && streak > 1)
            out = write_character(out, previous);
        if (role != SEPARATOR)
            out = write_character(out, c);
        streak = role == UNSPACED ? streak + 1 : 0;
        previous = c;
    }
    s->spaced.size = (size_t)(out - s->spaced.data);
    return true;
}

static Span respace(Splitter *s, Span text)
{
    s->spaced.size = 0;
    for (size_t done = 0; done < text.size && s->status == OK;) {
        Span run = next_unicode_run(text, done);
        size_t start = (size_t)(run.data - text.data);
        if (!block_append(&s->spaced, text.data + done, start - done))
            s->status = NO_MEMORY;
        if (!space_run(s, run, false) && s->status == OK)
            space_run(s, fold_run(s, run), true);
        done = start + run.size;
    }
    return (Span){s->spaced.data, s->spaced.size};
}

/* Splitting, 64 bytes at a time ---------------------------------------------------------- */

/* Copy in lower case, and return a bit for each byte that is part of a word. */
INLINE uint64_t classify(const uint8_t *in, uint8_t *out, bool *ascii)
{
    uint64_t mask = 0;
    int high = 0;
#ifdef HAVE_SSE2
    for (int i = 0; i < 64; i += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(in + i));
        __m128i lower = _mm_or_si128(bytes, _mm_set1_epi8(0x20));
        __m128i letter = _mm_and_si128(_mm_cmpgt_epi8(lower, _mm_set1_epi8('a' - 1)),
                                       _mm_cmplt_epi8(lower, _mm_set1_epi8('z' + 1)));
        __m128i digit = _mm_and_si128(_mm_cmpgt_epi8(bytes, _mm_set1_epi8('0' - 1)),
                                      _mm_cmplt_epi8(bytes, _mm_set1_epi8('9' + 1)));
        _mm_storeu_si128((__m128i *)(out + i), _mm_or_si128(bytes, _mm_and_si128(letter, lower)));
        mask |= (uint64_t)_mm_movemask_epi8(_mm_or_si128(_mm_or_si128(letter, digit), bytes)) << i;
        high |= _mm_movemask_epi8(bytes);
    }
#else
    for (int i = 0; i < 64; i++) {
        out[i] = (uint8_t)(in[i] - 'A') < 26 ? in[i] | 0x20 : in[i];
        mask |= (uint64_t)in_word(in[i]) << i;
        high |= in[i] & 0x80;
    }
#endif
    *ascii &= !high;
    return mask;
}

/* For each byte, which of its bits are set, and how many. */
static uint32_t set_bits[256][8];
static uint8_t n_set_bits[256];

void list_set_bits(void)
{
    for (int byte = 0; byte < 256; byte++) {
        uint8_t n = 0;
        for (uint32_t bit = 0; bit < 8; bit++)
            if (byte >> bit & 1)
                set_bits[byte][n++] = bit;
        n_set_bits[byte] = n;
    }
}

/* Append the position of each set bit, counting from `at`, and overwrite up to 8 items more. A
 * loop over the bits would end with a mispredicted branch. */
INLINE uint32_t *append_positions(uint32_t *out, uint64_t bits, uint32_t at)
{
    for (int k = 0; k < 8; k++, bits >>= 8, at += 8) {
        const uint32_t *positions = set_bits[bits & 255];
#ifdef HAVE_SSE2
        for (int i = 0; i < 8; i += 4) {
            __m128i four = _mm_loadu_si128((const __m128i *)(positions + i));
            _mm_storeu_si128((__m128i *)(out + i), _mm_add_epi32(four, _mm_set1_epi32((int)at)));
        }
#else
        for (int i = 0; i < 8; i++)
            out[i] = at + positions[i];
#endif
        out += n_set_bits[bits & 255];
    }
    return out;
}

/* Fill s->words. Unless `spaced`, give up with false on meeting a byte outside ASCII. */
static bool split(Splitter *s, Span text, bool spaced)
{
    bool ascii = true;
    uint64_t carry = 0;
    s->words.text.size = s->words.edges.size = 0;
    if (!reserve(s, &s->words.text, text.size + 64) ||
        !reserve(s, &s->words.edges, (text.size + 64) * sizeof(uint32_t)))
        return true;
    uint32_t *edge = (uint32_t *)s->words.edges.data;
    for (size_t at = 0; at <= text.size; at += 64) {
        uint8_t last[64];
        const uint8_t *in = text.data + at;
        if (text.size - at < 64)
            in = memcpy(memset(last, ' ', 64), in, text.size - at);
        uint64_t mask = classify(in, s->words.text.data + at, &ascii);
        if (!ascii && !spaced)
            return false;
        edge = append_positions(edge, mask ^ (mask << 1 | carry), (uint32_t)at);
        carry = mask >> 63;
    }
    s->words.edges.size = (size_t)((uint8_t *)edge - s->words.edges.data);
    return true;
}

/* Tokens made from words ----------------------------------------------------------------- */

/* Append a token: prefix, then label, then n words from `edges` with spaces between them. */
INLINE void compose(Splitter *s, Words *to, Span prefix, Span label, const uint32_t *edges, int n)
{
    size_t most = prefix.size + label.size + (n ? edges[2 * n - 1] - edges[0] + (size_t)n : 0);
    if (!reserve(s, &to->text, most) || !reserve(s, &to->edges, 2 * sizeof(uint32_t)))
        return;
    uint8_t *out = to->text.data + to->text.size;
    if (prefix.size)
        out = (uint8_t *)memcpy(out, prefix.data, prefix.size) + prefix.size;
    if (label.size)
        out = (uint8_t *)memcpy(out, label.data, label.size) + label.size;
    for (int i = 0; i < n; i++, edges += 2) {
        size_t size = edges[1] - edges[0];
        if (size <= 16) /* Both blocks are padded, and a fixed size needs no call. */
            memcpy(out, s->words.text.data + edges[0], 16);
        else
            memcpy(out, s->words.text.data + edges[0], size);
        out[size] = ' ';
        out += size + (i + 1 < n);
    }
    uint32_t ends[2] = {(uint32_t)to->text.size, (uint32_t)(out - to->text.data)};
    memcpy(to->edges.data + to->edges.size, ends, sizeof ends);
    to->edges.size += sizeof ends;
    to->text.size = ends[1];
}

static Span format_label(char *buffer, const char *format, size_t number)
{
    return (Span){(const uint8_t *)buffer, (size_t)snprintf(buffer, 24, format, number)};
}

static void compose_extras(Splitter *s, const Options *options, bool single_words)
{
    const uint32_t *edges = (const uint32_t *)s->words.edges.data;
    size_t n = n_words(&s->words);
    Span none = {NULL, 0};
    char buffer[24];
    s->extras.text.size = s->extras.edges.size = 0;
    for (int length = single_words ? 1 : 2; length <= options->ngrams; length++)
        for (size_t i = 0; i + (size_t)length <= n; i++) {
            Span label = options->positional ? format_label(buffer, "%zu:", i + 1) : none;
            compose(s, &s->extras, options->prefix, label, edges + 2 * i, length);
        }
    for (size_t i = 0; options->digits && i < n; i++)
        for (size_t at = edges[2 * i], run = 0, end = edges[2 * i + 1]; at <= end; at++) {
            bool digit = at < end && (uint8_t)(s->words.text.data[at] - '0') < 10;
            if (run && !digit)
                compose(s, &s->extras, options->prefix, format_label(buffer, "#%zu", run), NULL, 0);
            run = digit ? run + 1 : 0;
        }
}

static void gather(Splitter *s, const Strings *strings, int64_t first, int64_t stop)
{
    Span none = {NULL, 0};
    s->words.text.size = s->words.edges.size = 0;
    if (first < 0 || stop > strings->n)
        s->status = OUT_OF_RANGE;
    for (int64_t i = first; i < stop && s->status == OK; i++) {
        Span word = string_at(strings, (Py_ssize_t)i);
        if (word.data)
            compose(s, &s->words, none, word, NULL, 0);
    }
}

static size_t total_size(const Strings *strings)
{
    size_t size = 0;
    for (Py_ssize_t i = 0; i < strings->n; i++)
        size += string_at(strings, i).size;
    return size;
}

static void encode_all(Splitter *s, Vocabulary *vocabulary, const Strings *strings, Array lists,
                       const Options *options, bool add, Block *starts, Block *ids)
{
    const int64_t *bounds = lists.data;
    bool bare = !options->prefix.size && !options->positional;
    if (!bounds && !block_reserve(ids, total_size(strings) / BYTES_PER_WORD * sizeof(int32_t)))
        s->status = NO_MEMORY;
    for (Py_ssize_t row = 0; s->status == OK; row++) {
        int64_t start = (int64_t)(ids->size / sizeof(int32_t));
        if (!block_append(starts, &start, sizeof start))
            s->status = NO_MEMORY;
        if (row >= (bounds ? lists.rows - 1 : strings->n))
            break;
        if (bounds) {
            gather(s, strings, bounds[row], bounds[row + 1]);
        } else {
            Span text = string_at(strings, row);
            if (!text.data)
                continue;
            if (!split(s, text, false))
                split(s, respace(s, text), true);
        }
        if (bare)
            number_tokens(s, vocabulary, &s->words, add, ids);
        if (s->status == OK && (!bare || options->ngrams > 1 || options->digits)) {
            compose_extras(s, options, !bare);
            number_tokens(s, vocabulary, &s->extras, add, ids);
        }
    }
}

PyObject *encode(PyObject *module, PyObject *args)
{
    PyObject *vocabulary, *strings_object, *lists_object;
    Options options = {1, 0, 0, {NULL, 0}};
    Py_ssize_t prefix_size = 0;
    int add;
    if (!PyArg_ParseTuple(args, "O!OOp|ippy#", vocabulary_type, &vocabulary, &strings_object,
                          &lists_object, &add, &options.ngrams, &options.digits,
                          &options.positional, &options.prefix.data, &prefix_size))
        return NULL;
    options.prefix.size = (size_t)prefix_size;
    Buffers buffers = {0};
    Strings strings;
    Block out[2] = {{0}};
    Splitter s = {.status = PYTHON_ERROR};
    strings_open(&buffers, strings_object, &strings);
    Array lists = borrow(&buffers, lists_object, 'q', OPTIONAL);
    if (require(&buffers, word_alphabet.describe != NULL) &&
        vocabulary_enter((Vocabulary *)vocabulary, add)) {
        s.status = OK;
        s.thread = PyEval_SaveThread();
        encode_all(&s, (Vocabulary *)vocabulary, &strings, lists, &options, add, &out[0], &out[1]);
        PyEval_RestoreThread(s.thread);
        vocabulary_leave((Vocabulary *)vocabulary);
    }
    splitter_free(&s);
    strings_close(&strings);
    return finish_call(&buffers, OK, blocks_to_tuple(s.status, out, 2));
}

static void hash_texts(Splitter *s, const Strings *texts, const Options *options, Block *hashes)
{
    for (Py_ssize_t row = 0; row < texts->n && s->status == OK; row++) {
        Span text = string_at(texts, row);
        if (!text.data)
            continue;
        if (!split(s, text, false))
            split(s, respace(s, text), true);
        compose_extras(s, options, true);
        size_t n = n_words(&s->extras);
        if (!reserve(s, hashes, n * sizeof(uint64_t)))
            return;
        const uint32_t *edges = (const uint32_t *)s->extras.edges.data;
        uint64_t *out = (uint64_t *)(hashes->data + hashes->size);
        for (size_t i = 0; i < n; i++, edges += 2)
            out[i] = stable_hash((Span){s->extras.text.data + edges[0], edges[1] - edges[0]});
        hashes->size += n * sizeof(uint64_t);
    }
}

PyObject *hash_tokens(PyObject *module, PyObject *passages)
{
    Buffers buffers = {0};
    Block hashes = {0};
    Splitter s = {.status = OK};
    require(&buffers, word_alphabet.describe != NULL && PyList_Check(passages));
    for (Py_ssize_t i = 0; !buffers.failed && s.status == OK && i < PyList_Size(passages); i++) {
        PyObject *passage = Py_NewRef(PyList_GetItem(passages, i)), *list;
        Options options = {0};
        Py_ssize_t prefix_size;
        if (PyArg_ParseTuple(passage, "O!iy#", &PyList_Type, &list, &options.ngrams,
                             &options.prefix.data, &prefix_size)) {
            options.prefix.size = (size_t)prefix_size;
            Strings texts;
            strings_open(&buffers, list, &texts);
            if (!buffers.failed) {
                s.thread = PyEval_SaveThread();
                hash_texts(&s, &texts, &options, &hashes);
                PyEval_RestoreThread(s.thread);
            }
            strings_close(&texts);
        } else {
            s.status = PYTHON_ERROR;
        }
        Py_DECREF(passage);
    }
    splitter_free(&s);
    PyObject *result = NULL;
    if (!buffers.failed && s.status == OK)
        result = PyBytes_FromStringAndSize((char *)hashes.data, (Py_ssize_t)hashes.size);
    free(hashes.data);
    return finish_call(&buffers, s.status, result);
}
