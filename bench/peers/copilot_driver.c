/* Times a monitor that Copilot generated, whose header -DHEADER names, over a table whose columns
 * are time, p, q, r and s. */
#define _POSIX_C_SOURCE 200809L
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include HEADER

enum { PASSES = 5, ATOMS = 4 };

bool p, q, r, s;
static uint64_t position, count, sum;

void verdict(bool holds) {
    count += !holds;
    sum += position * !holds;
}

static double cpu_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

struct atoms {
    bool is[ATOMS];
};

__attribute__((flatten, noinline)) static void pass(const struct atoms *restrict steps, size_t rows) {
    for (position = 0; position < rows; position++) {
        const bool *is = steps[position].is;
        p = is[0], q = is[1], r = is[2], s = is[3];
        step();
    }
}

int main(int argc, char **argv) {
    FILE *table = argc == 3 ? fopen(argv[1], "rb") : NULL;
    if (!table) return fputs("usage: MONITOR TABLE ROWS\n", stderr), 2;
    size_t rows = strtoul(argv[2], NULL, 10);
    double *cells = malloc((1 + ATOMS) * rows * sizeof *cells);
    struct atoms *steps = malloc(rows * sizeof *steps);
    if (!cells || !steps || fscanf(table, "time,p,q,r,s") == EOF || fgetc(table) != '\n' ||
        fread(cells, (1 + ATOMS) * sizeof *cells, rows, table) != rows)
        return fputs("the table cannot be read\n", stderr), 2;
    for (size_t row = 0; row < rows; row++)
        for (size_t atom = 0; atom < ATOMS; atom++)
            steps[row].is[atom] = cells[(1 + atom) * rows + row] != 0;

    /* The monitor's state is static and has no reset, so each pass runs in a new process. */
    for (int index = 0; index < PASSES; index++) {
        if (fork() == 0) {
            double before = cpu_seconds();
            pass(steps, rows);
            printf("%.9f %lu %lu\n", cpu_seconds() - before, count, sum);
            fflush(stdout);
            _exit(0);
        }
        wait(NULL);
    }
}
