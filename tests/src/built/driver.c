#include <math.h>
#include <stdio.h>

void show_int(wai_int it) { it.known ? printf(" %lld", (long long)it.value) : printf(" ?"); }
void show_bool(wai_bool it) { it.known ? printf(" %d", it.value) : printf(" ?"); }
void show_symbol(wai_symbol it) { it ? printf(" %llx", (unsigned long long)it) : printf(" ?"); }

void show_float(double it) {
    uint64_t bits;
    memcpy(&bits, &it, sizeof bits);
    isnan(it) ? printf(" ?") : printf(" %llx", (unsigned long long)bits);
}

double from_bits(uint64_t bits) {
    double it;
    memcpy(&it, &bits, sizeof it);
    return it;
}

void show_result(wai_result result, int64_t deadline) {
    printf("= %d %lld\n", (int)result, (long long)deadline);
}

typedef struct {
    const char *(*check_name)(uint32_t);
    double (*violation)(const wai_verdict *), (*cost)(const wai_verdict *);
    void (*show_record)(const wai_verdict *);
} printer;

/* A twin of each monitor gets the same calls, but proposes with `judge`. */
int verdicts, twin_verdicts;
wai_decision last;
bool has_gone_out;

void count_verdict(void *user, const wai_verdict *it) { (void)user, (void)it, twin_verdicts++; }

void compare_twin(wai_decision it, wai_result result) {
    const bool is_alike = !it.is_lone ? twin_verdicts == verdicts && !it.passes
        : verdicts == 1 && twin_verdicts == 0 && it.passes == last.passes && it.passes == has_gone_out &&
          it.action_class == last.action_class && it.failures == last.failures;
    if (!is_alike || it.result != result) puts("`judge` differs from `on`");
    verdicts = twin_verdicts = 0, has_gone_out = false;
}

void show_verdict(void *user, const wai_verdict *it) {
    static const char *const kinds[] = {"action", "revoke", "check", "emit", "row",
                                        "halt", "resume", "var", "capacity"};
    const printer *const with = user;
    verdicts++;
    last.passes = it->kind == WAI_ACTION && it->outcome == WAI_PASSED;
    last.action_class = it->action_class, last.failures = wai_failures(it, 0);
    printf("%lld %lld %s %s", (long long)it->time, (long long)(it->step < 0 ? -1 : it->step),
           kinds[it->kind], it->name);
    if (it->kind == WAI_ACTION) printf(" %d", (int)it->action_class);
    if (it->kind == WAI_ACTION && with->cost) show_float(with->violation(it)), show_float(with->cost(it));
    if (it->kind == WAI_REVOKE) printf(" %d", it->is_timeout);
    if (it->kind == WAI_ACTION || it->kind == WAI_REVOKE) printf(" %d %d", (int)it->outcome, it->is_halted);
    if (it->kind == WAI_CHECK) printf(" %s %d", with->check_name(it->check), (int)it->status);
    if (it->kind == WAI_EMIT) printf(" %d", it->status == WAI_UNKNOWN);
    for (uint32_t check = 0; with->check_name(check); check++) {
        if (wai_failed(it, check)) printf(" %s:%d", with->check_name(check), wai_unknown(it, check));
    }
    with->show_record(it);
    show_int(wai_opened(it));
    for (uint32_t slice = 0; slice < 8; slice++) {
        for (uint32_t key = 0; key < 4; key++) {
            if (wai_key(it, slice, key).known) show_int(wai_key(it, slice, key));
        }
    }
    printf("\n");
}
