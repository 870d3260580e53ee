#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "wai monitors need a little-endian processor"
#endif

/* ---- Values. A float is itself, with NaN for unknown. The others are unknown while zeroed. ---- */

typedef struct { bool value, known; } wai_bool;
/* An integer of any width, or the variant of an enum. */
typedef struct { int64_t value; bool known; } wai_int;
/* A string, as a number that is equal when the text is. */
typedef uint64_t wai_symbol;

static inline wai_bool wai_bool_of(bool value) {
    const wai_bool known = {value, true};
    return known;
}

static inline wai_int wai_int_of(int64_t value) {
    const wai_int known = {value, true};
    return known;
}

/* The symbol of `len` bytes of UTF-8. */
static inline wai_symbol wai_symbol_of(const char *text, size_t len);

/* ---- Verdicts ---- */

typedef enum {
    WAI_ACTION,      /* a proposal was judged */
    WAI_REVOKE,      /* a standing action was tightened or revoked */
    WAI_CHECK,       /* a check that only reports does not hold */
    WAI_EMIT,        /* a rule emitted an event */
    WAI_ROW,         /* a query has a row */
    WAI_HALT,
    WAI_RESUME,
    WAI_VAR_UNKNOWN, /* a `var` turned unknown */
    WAI_CAPACITY     /* something is full, so the checks that need it are unknown */
} wai_kind;

typedef enum { WAI_EFFICIENT, WAI_INEFFICIENT, WAI_UNPERMISSIBLE } wai_class;
typedef enum { WAI_PASSED, WAI_MODIFIED, WAI_BLOCKED } wai_outcome;
typedef enum { WAI_VIOLATED, WAI_UNKNOWN, WAI_PENDING, WAI_NEVER_CHECKED } wai_status;

/* Good until the handler returns. A member counts only for the kinds that are named beside it. */
typedef struct {
    wai_kind kind;
    int64_t time;           /* in nanoseconds */
    int64_t step;           /* counts the events from 0; negative at a tick or a deadline */
    const char *name;       /* of the action, check, event, query, rule, `var` or what is full */
    uint32_t event;         /* ACTION, REVOKE, EMIT, ROW: an _EVENT_ constant */
    uint32_t check;         /* CHECK: a _CHECK_ constant */
    wai_status status;      /* CHECK; for EMIT, WAI_UNKNOWN if it only may have been emitted */
    wai_class action_class; /* ACTION */
    wai_outcome outcome;    /* ACTION; for REVOKE, WAI_MODIFIED is tightened and WAI_BLOCKED revoked */
    bool is_halted;         /* ACTION, REVOKE */
    bool is_timeout;        /* REVOKE: the controller fell silent */

    /* Private. */
    const struct wai_site *site_;
    const struct wai_run *run_;
    const unsigned char *parts_, *report_;
} wai_verdict;

/* Is given each verdict, in order. It must return: no longjmp and no exception. */
typedef void (*wai_handler)(void *user, const wai_verdict *verdict);

/* ACTION, REVOKE: whether that check was judged and does not hold, be it violated or unknown. */
static inline bool wai_failed(const wai_verdict *verdict, uint32_t check);
/* ACTION, REVOKE: whether it is unknown. Always false if built with `--detail holds`. */
static inline bool wai_unknown(const wai_verdict *verdict, uint32_t check);
/* ACTION, REVOKE: 64 checks at once. Bit i is set if the judged check number 64 * word + i does not hold. */
static inline uint64_t wai_failures(const wai_verdict *verdict, uint32_t word);
/* ACTION, REVOKE: the _CHECK_ constant of the judged check with that number, or UINT32_MAX. */
static inline uint32_t wai_judged(const wai_verdict *verdict, uint32_t number);
/* Key number `key` of the verdict's slice number `slice`, both from 0; unknown if there is none.
 * A bool is 0 or 1, and a string its symbol. */
static inline wai_int wai_key(const wai_verdict *verdict, uint32_t slice, uint32_t key);
/* CHECK: the time at which the obligation was opened; unknown if the check has no future operator. */
static inline wai_int wai_opened(const wai_verdict *verdict);

/* Unless it is WAI_OK the event was not handled, nothing of it may go out, and the monitor can go on. */
typedef enum {
    WAI_OK,
    WAI_TIME_RAN_BACKWARDS,
    WAI_TIME_OUT_OF_RANGE,
    WAI_TOO_MANY_TICKS, /* time jumped over more than ten million ticks of an `every` */
    WAI_MALFORMED,      /* the monitor's memory was overwritten */
    WAI_BUSY            /* called from the monitor's own handler */
} wai_result;

/* What became of a proposal. Unless `is_lone`, the handler has had its verdict and `passes` is false. */
typedef struct {
    wai_result result;
    bool passes;            /* the proposal goes out as it is, and it is for you to send it */
    bool is_lone;           /* its verdict was all there was to say, so the handler was not called */
    wai_class action_class; /* if `is_lone` */
    uint64_t failures;      /* if `is_lone`: word 0 of wai_failures */
} wai_decision;

#define WAI_NO_DEADLINE INT64_MAX

/* ---- Private from here to the monitor's own part. ---- */
