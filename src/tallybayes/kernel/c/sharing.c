/* The Gaussian kernel by which soft bins share their counts, as a matrix or as its row sums. */
#include "kernel.h"

/* The nodes of `sum_shares`. With these, its error is that of rounding. */
#define NODE_SPACING 0.375
#define WIDEST_GAP 9.0 /* Bins that are further apart share a negligible amount too. */
enum { LANES = 4, WINDOW = 9 * LANES, NODES_BEFORE = 16 };
enum { NODES_PER_BIN = 24 }; /* At most: WIDEST_GAP / NODE_SPACING. */
#define FOR_EACH_LANE NOT_UNROLLED for (int lane = 0; lane < LANES; lane++)

/* first · ratio^k for a few nodes k in a row, and what multiplies them to give the next few. */
typedef struct {
    double lanes[LANES], step;
} Powers;

INLINE Powers powers_of(double first, double ratio)
{
    double square = ratio * ratio;
    double second = first * ratio;
    return (Powers){{first, second, first * square, second * square}, square * square};
}

/* How much each bin gives to all the bins together: the sum of exp(-(a - b)² / 2) over them.
 *
 * That kernel is √(2/π) times the integral of exp(-(t - a)²) · exp(-(t - b)²), which the trapezoid
 * rule gives from evenly spaced nodes t. So each bin adds its bell to a window of nodes, and then
 * reads their sums back. At s past the start of a window, the bell of a bin at x is
 * exp(-x²) · exp(2xs) · exp(-s²), which takes two exponentials for a bin instead of one for each
 * pair of bins. This is Greengard and Lee's fast Gaussian gridding. */
VECTORISED void sum_shares(const double *restrict positions, Py_ssize_t n, double *restrict masses,
                           double *restrict scratch)
{
    double *narrowed = scratch, *starts = narrowed + n, *firsts = starts + n, *ratios = firsts + n;
    double *nodes = ratios + n, bell[WINDOW], at = 0;
    for (Py_ssize_t i = 0; i < n; i++) { /* Narrowing the wide gaps bounds the number of nodes. */
        double gap = i ? positions[i] - positions[i - 1] : 0;
        at += gap >= 0 && gap < WIDEST_GAP ? gap : WIDEST_GAP;
        narrowed[i] = at;
    }
    for (Py_ssize_t i = 0; i < n; i++) {
        starts[i] = LANES * (double)(int32_t)(narrowed[i] * (1 / (LANES * NODE_SPACING)));
        double x = narrowed[i] - starts[i] * NODE_SPACING + NODES_BEFORE * NODE_SPACING;
        firsts[i] = exp_negative(-x * x);
        ratios[i] = 1 / exp_negative(-2 * NODE_SPACING * x);
    }
    for (int k = 0; k < WINDOW; k++)
        bell[k] = exp_negative(-NODE_SPACING * NODE_SPACING * k * k);
    memset(nodes, 0, ((size_t)starts[n - 1] + WINDOW) * sizeof(double));
    for (Py_ssize_t i = 0; i < n; i++) {
        double *window = nodes + (Py_ssize_t)starts[i];
        Powers powers = powers_of(firsts[i], ratios[i]);
        for (int k = 0; k < WINDOW; k += LANES)
            FOR_EACH_LANE {
                window[k + lane] += powers.lanes[lane] * bell[k + lane];
                powers.lanes[lane] *= powers.step;
            }
    }
    for (Py_ssize_t i = 0; i < n; i++) {
        const double *window = nodes + (Py_ssize_t)starts[i];
        Powers powers = powers_of(firsts[i], ratios[i]);
        double sums[LANES] = {0};
        for (int k = 0; k < WINDOW; k += LANES)
            FOR_EACH_LANE {
                sums[lane] += powers.lanes[lane] * (window[k + lane] * bell[k + lane]);
                powers.lanes[lane] *= powers.step;
            }
        double sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
        masses[i] = sum * (NODE_SPACING * sqrt(2 / Py_MATH_PI));
    }
}

size_t sum_shares_scratch(size_t n)
{
    return (4 + NODES_PER_BIN) * n + WINDOW;
}

/* The matrix is symmetric, and zero away from its diagonal. */
VECTORISED static void fill_shares(const double *restrict positions, Py_ssize_t n,
                                   double *restrict kernel)
{
    memset(kernel, 0, (size_t)(n * n) * sizeof(double));
    for (Py_ssize_t i = 0; i < n; i++) {
        double *row = kernel + i * n;
        Py_ssize_t end = i;
        for (; end < n; end++) {
            double distance = positions[end] - positions[i];
            if (!(distance * distance < NEGLIGIBLE_SQUARE))
                break;
            row[end] = -0.5 * (distance * distance);
        }
        for (Py_ssize_t j = i; j < end; j++)
            row[j] = exp_negative(row[j]);
        for (Py_ssize_t j = i; j < end; j++)
            kernel[j * n + i] = row[j];
    }
}

PyObject *fill_sharing(PyObject *module, PyObject *args)
{
    PyObject *o[2];
    if (!PyArg_ParseTuple(args, "OO", &o[0], &o[1]))
        return NULL;
    Buffers buffers = {0};
    Array kernel = borrow(&buffers, o[0], 'd', WRITABLE | MATRIX);
    Array positions = borrow(&buffers, o[1], 'd', 0);
    if (require(&buffers, kernel.rows == positions.rows && kernel.columns == positions.rows)) {
        Py_BEGIN_ALLOW_THREADS
        fill_shares(positions.data, positions.rows, kernel.data);
        Py_END_ALLOW_THREADS
    }
    return finish_call(&buffers, OK, NULL);
}
