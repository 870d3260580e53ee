/* Takes steps on an emulated Cortex-M4, with Copilot's monitor, with wai's or, to count what the
 * driver itself needs, with none. It writes the violations and the bytes of stack as two words. */
#include <stdbool.h>
#include <stdint.h>

/* `steps`, a byte for each with p, q, r and s as its low bits; and `violations`. */
#include "steps.h"

#if defined(COPILOT)
#include COPILOT

bool p, q, r, s;

void verdict(bool holds) { violations += !holds; }

static void start(void) {}

__attribute__((noipa)) void one_step(int64_t time, unsigned bits) {
    (void)time;
    p = bits & 1, q = bits & 2, r = bits & 4, s = bits & 8;
    step();
}
#elif defined(OF_BITS)
#include "rules.h"

static rules_monitor monitor;

static void take(void *user, const wai_verdict *verdict) {
    (void)user;
    violations += verdict->kind == WAI_CHECK;
}

static void start(void) { rules_init(&monitor, take, NULL); }

__attribute__((noipa)) void one_step(int64_t time, unsigned bits) {
    const rules_e_t fields = {OF_BITS};
    violations += rules_on_e(&monitor, time, &fields) != WAI_OK;
}
#else
static void start(void) {}

__attribute__((noipa)) void one_step(int64_t time, unsigned bits) { violations += time == bits; }
#endif

/* A system call of Linux, which the emulator serves. */
static inline __attribute__((always_inline)) void ask(long number, long a, const void *b, long c) {
    register long r0 __asm__("r0") = a, r2 __asm__("r2") = c, r7 __asm__("r7") = number;
    register const void *r1 __asm__("r1") = b;
    __asm__ volatile("svc 0" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r7) : "memory");
}

enum { EXIT = 1, WRITE = 4, STACK_WORDS = 512 };
#define UNTOUCHED 0xdeadbeefu

void _start(void) {
    volatile uint32_t *top;
    uint32_t words = STACK_WORDS, results[2];
    start();
    __asm__ volatile("mov %0, sp" : "=r"(top) : : "memory");
    for (int word = 1; word <= STACK_WORDS; word++) top[-word] = UNTOUCHED;
    for (unsigned index = 0; index < sizeof steps; index++) one_step(index * INT64_C(1000000), steps[index]);
    while (words > 0 && *(top - words) == UNTOUCHED) words--;
    results[0] = violations, results[1] = 4 * words;
    ask(WRITE, 1, results, sizeof results);
    ask(EXIT, 0, 0, 0);
}
