#if defined(__GNUC__)
#define WAI_RARELY(condition) __builtin_expect(condition, 0)
#define WAI_APART static __attribute__((noinline, unused))
#define WAI_WITHIN static inline __attribute__((always_inline))
#else
#define WAI_RARELY(condition) (condition)
#define WAI_APART static inline
#define WAI_WITHIN static inline
#endif

#define WAI_ACCESS(suffix, type) \
    static inline type wai_load_##suffix(const unsigned char *at) { \
        type value; \
        memcpy(&value, at, sizeof value); \
        return value; \
    } \
    static inline void wai_store_##suffix(unsigned char *at, type value) { \
        memcpy(at, &value, sizeof value); \
    }
WAI_ACCESS(u8, uint8_t)
WAI_ACCESS(u32, uint32_t)
WAI_ACCESS(u64, uint64_t)
WAI_ACCESS(i64, int64_t)
WAI_ACCESS(f32, float)
WAI_ACCESS(f64, double)
#undef WAI_ACCESS

static inline wai_bool wai_load_bool(const unsigned char *at) {
    const wai_bool value = {*at == WAI_BYTE_TRUE, *at == WAI_BYTE_TRUE || *at == WAI_BYTE_FALSE};
    return value;
}

static inline void wai_store_bool(unsigned char *at, wai_bool value) {
    *at = (unsigned char)(value.known * (WAI_BYTE_FALSE + value.value * (WAI_BYTE_TRUE - WAI_BYTE_FALSE)));
}

static inline wai_int wai_load_int(const unsigned char *at) {
    const wai_int value = {wai_load_i64(at), at[WAI_AT_KNOWN] == 1};
    return value;
}

static inline void wai_store_int(unsigned char *at, wai_int value) {
    wai_store_i64(at, value.known ? value.value : 0);
    at[WAI_AT_KNOWN] = value.known;
}

static inline uint64_t wai_rotate(uint64_t bits, int by) { return bits << by | bits >> (64 - by); }

static inline void wai_sip_round(uint64_t v[4]) {
    v[0] += v[1], v[1] = wai_rotate(v[1], 13) ^ v[0], v[0] = wai_rotate(v[0], 32);
    v[2] += v[3], v[3] = wai_rotate(v[3], 16) ^ v[2];
    v[0] += v[3], v[3] = wai_rotate(v[3], 21) ^ v[0];
    v[2] += v[1], v[1] = wai_rotate(v[1], 17) ^ v[2], v[2] = wai_rotate(v[2], 32);
}

/* Up to seven bytes and their count, or else SipHash-1-3 with a key of zero. */
static inline wai_symbol wai_symbol_of(const char *text, size_t len) {
    const unsigned char *const bytes = (const unsigned char *)text;
    uint64_t v[4] = {UINT64_C(0x736f6d6570736575), UINT64_C(0x646f72616e646f6d),
                     UINT64_C(0x6c7967656e657261), UINT64_C(0x7465646279746573)};
    uint64_t word = 0;
    for (size_t at = 0; at < len; at++) {
        word |= (uint64_t)bytes[at] << at % 8 * 8;
        if (at % 8 == 7) v[3] ^= word, wai_sip_round(v), v[0] ^= word, word = 0;
    }
    if (len < 8) return word | (uint64_t)(len + 1) << 56;
    word |= (uint64_t)len << 56;
    v[3] ^= word, wai_sip_round(v), v[0] ^= word, v[2] ^= 0xff;
    wai_sip_round(v), wai_sip_round(v), wai_sip_round(v);
    return (v[0] ^ v[1] ^ v[2] ^ v[3]) | UINT64_C(1) << 63;
}

/* A buffer that is filled from the front, eight bytes at a time. */
typedef struct {
    unsigned char *start;
    uint32_t used, room;
    bool has_overflowed;
} wai_arena;

static inline unsigned char *wai_take(wai_arena *arena, uint32_t len, size_t each) {
    const uint64_t bytes = ((uint64_t)len * each + 7) / 8 * 8;
    unsigned char *const taken = arena->start + arena->used;
    if (len > WAI_MAX_ARRAY_LEN || bytes > arena->room - arena->used) {
        arena->has_overflowed = true;
        return NULL;
    }
    arena->used += (uint32_t)bytes;
    if (bytes > 0) wai_store_u64(taken + bytes - 8, 0);
    return taken;
}

/* Returns where the elements go, or NULL if the array is unknown or has no room. */
static inline unsigned char *wai_store_array(wai_arena *record, unsigned char *at, bool known,
                                             uint32_t len, size_t stride) {
    unsigned char *const first = known ? wai_take(record, len, stride) : NULL;
    wai_store_u32(at, first ? (uint32_t)(first - record->start) : 0);
    wai_store_u32(at + WAI_AT_LEN, first ? len : WAI_UNKNOWN_LEN);
    return first;
}

/* The rules append reports at the cursor, and call `drain` when a verdict ends past the limit. */
typedef struct wai_host {
    unsigned char *cursor, *limit;
    void (*drain)(struct wai_host *);
} wai_host;

typedef int64_t (*wai_entry)(unsigned char *, const unsigned char *, wai_host *, int64_t);

/* Reports that carry details of the verdict after them. */
enum { WAI_PART = WAI_CAPACITY + 1, WAI_PART_EMITTED, WAI_PART_RELEASED, WAI_PART_KEY, WAI_PART_OPENED };

/* What all the reports from one place in the rules have in common. */
typedef struct wai_site {
    uint32_t kind, id, count;
    const uint32_t *checks;
    const char *name;
} wai_site;

typedef struct {
    wai_handler handler;
    void *user;
    bool is_busy;
} wai_listener;

/* One call into the rules. */
typedef struct wai_run {
    wai_host host;
    const wai_site *sites;
    wai_listener *listener;
    const unsigned char *input;
    unsigned char *reports, *output;
} wai_run;

/* A caller that knows the time gives that. Loaded together with the step, it would have to wait for
 * both stores to reach the cache. */
WAI_WITHIN void wai_tell(const wai_run *run, const wai_site *site, int64_t time, const unsigned char *parts,
                         const unsigned char *report) {
    const bool is_judgement = site->kind <= WAI_REVOKE;
    const bool has_status = site->kind == WAI_CHECK || site->kind == WAI_EMIT;
    wai_listener *const listener = run->listener;
    wai_verdict verdict;
    verdict.kind = (wai_kind)site->kind;
    verdict.time = time;
    verdict.step = wai_load_i64(report + WAI_AT_STEP);
    verdict.name = site->name;
    verdict.event = is_judgement || site->kind == WAI_EMIT || site->kind == WAI_ROW ? site->id : UINT32_MAX;
    verdict.check = site->kind == WAI_CHECK ? site->id : UINT32_MAX;
    verdict.status = has_status ? (wai_status)report[WAI_AT_STATUS] : WAI_UNKNOWN;
    verdict.action_class = site->kind == WAI_ACTION ? (wai_class)report[WAI_AT_STATUS] : WAI_UNPERMISSIBLE;
    verdict.outcome = is_judgement ? (wai_outcome)report[WAI_AT_OUTCOME] : WAI_BLOCKED;
    verdict.is_halted = is_judgement && report[WAI_AT_IS_HALTED] != 0;
    verdict.is_timeout = site->kind == WAI_REVOKE && report[WAI_AT_STATUS] == WAI_SILENCE;
    verdict.site_ = site, verdict.run_ = run, verdict.parts_ = parts, verdict.report_ = report;
    listener->is_busy = true;
    listener->handler(listener->user, &verdict);
    listener->is_busy = false;
}

static inline void wai_drain(wai_host *host) {
    const wai_run *const run = (const wai_run *)host;
    const unsigned char *const end = host->cursor;
    const unsigned char *parts = run->reports;
    for (const unsigned char *report = parts, *next; report < end; report = next) {
        const wai_site *const site = &run->sites[wai_load_u32(report + WAI_AT_SITE)];
        next = report + wai_load_u32(report + WAI_AT_SIZE);
        if (site->kind >= WAI_PART) continue;
        wai_tell(run, site, wai_load_i64(report + WAI_AT_TIME), parts, report);
        parts = next;
    }
    host->cursor = run->reports;
}

/* An event's entry may ask that `reach` let time pass first. `full` names the event if one of its
 * arrays had no room. */
static inline wai_result wai_call(wai_run *run, wai_entry entry, wai_entry reach, unsigned char *state,
                                  const char *full) {
    int64_t fault = entry(state, run->input, &run->host, 0);
    if (fault == WAI_BEHIND) {
        fault = reach(state, run->input, &run->host, wai_load_i64(run->input + WAI_RECORD_TIME));
        wai_drain(&run->host);
        if (fault == 0) fault = entry(state, run->input, &run->host, 1);
    }
    wai_drain(&run->host);
    if (full && fault == 0) {
        const wai_site site = {WAI_CAPACITY, 0, 0, NULL, full};
        unsigned char report[WAI_SHORT_REPORT_BYTES] = {0};
        wai_store_i64(report + WAI_AT_STEP, wai_load_i64(state + WAI_STATE_EVENTS) - 1);
        wai_tell(run, &site, wai_load_i64(run->input + WAI_RECORD_TIME), report, report);
    }
    return (wai_result)fault;
}

static inline wai_decision wai_handed(wai_result result) {
    const wai_decision decision = {result, false, false, WAI_UNPERMISSIBLE, 0};
    return decision;
}

WAI_WITHIN wai_decision wai_decide(const wai_site *site, const unsigned char *report) {
    const wai_decision decision = {WAI_OK, report[WAI_AT_OUTCOME] == WAI_PASSED, true, (wai_class)report[WAI_AT_STATUS],
                                   site->count ? wai_load_u64(report + WAI_AT_MASKS) : 0};
    return decision;
}

static inline int64_t wai_deadline(const unsigned char *state) {
    const int64_t wake = wai_load_i64(state + WAI_STATE_WAKE), time = (wake - (wake & 1)) / 2;
    return time < -WAI_MAX_TIME || time > WAI_MAX_TIME ? WAI_NO_DEADLINE : time;
}

/* The report of the verdict's part of that kind, after skipping some, or NULL. */
static inline const unsigned char *wai_part(const wai_verdict *verdict, uint32_t kind, uint32_t skip) {
    const unsigned char *part = verdict->parts_;
    for (; part < verdict->report_; part += wai_load_u32(part + WAI_AT_SIZE)) {
        if (verdict->run_->sites[wai_load_u32(part + WAI_AT_SITE)].kind == kind && skip-- == 0) return part;
    }
    return NULL;
}

/* The record of `event` that goes out with the verdict, or NULL. */
static inline const unsigned char *wai_outgoing(const wai_verdict *verdict, uint32_t event) {
    const bool has_passed = verdict->kind == WAI_ACTION && verdict->outcome == WAI_PASSED;
    const unsigned char *part;
    if (verdict->event != event) return NULL;
    part = wai_part(verdict, has_passed || verdict->kind > WAI_REVOKE ? WAI_PART_EMITTED : WAI_PART_RELEASED, 0);
    if (part) return part + WAI_AT_CONTENT;
    return has_passed ? verdict->run_->input : verdict->kind == WAI_ROW ? verdict->report_ + WAI_AT_ROW : NULL;
}

/* Mask 0 has the checks that do not hold, and mask 1 those that are unknown. */
static inline uint64_t wai_mask(const wai_verdict *verdict, uint32_t mask, uint32_t word) {
    const uint32_t words = (verdict->site_->count + 63) / 64, at = WAI_AT_MASKS + (mask * words + word) * 8;
    const bool is_there = word < words && at < wai_load_u32(verdict->report_ + WAI_AT_SIZE);
    return is_there ? wai_load_u64(verdict->report_ + at) : 0;
}

static inline uint64_t wai_failures(const wai_verdict *verdict, uint32_t word) {
    return wai_mask(verdict, 0, word);
}

static inline uint32_t wai_judged(const wai_verdict *verdict, uint32_t number) {
    return number < verdict->site_->count ? verdict->site_->checks[number] : UINT32_MAX;
}

static inline bool wai_mask_has(const wai_verdict *verdict, uint32_t mask, uint32_t check) {
    for (uint32_t bit = 0; bit < verdict->site_->count; bit++) {
        if (wai_judged(verdict, bit) == check) return (wai_mask(verdict, mask, bit / 64) >> bit % 64 & 1) != 0;
    }
    return false;
}

static inline bool wai_failed(const wai_verdict *verdict, uint32_t check) {
    return wai_mask_has(verdict, 0, check);
}

static inline bool wai_unknown(const wai_verdict *verdict, uint32_t check) {
    return wai_mask_has(verdict, 1, check);
}

static inline wai_int wai_key(const wai_verdict *verdict, uint32_t slice, uint32_t key) {
    const unsigned char *const part = wai_part(verdict, WAI_PART_KEY, slice);
    const wai_int unknown = {0, false};
    if (!part || key >= verdict->run_->sites[wai_load_u32(part + WAI_AT_SITE)].id) return unknown;
    return wai_load_int(part + WAI_AT_CONTENT + key * WAI_VALUE_BYTES);
}

static inline wai_int wai_opened(const wai_verdict *verdict) {
    const unsigned char *const part = wai_part(verdict, WAI_PART_OPENED, 0);
    const wai_int time = {part ? wai_load_i64(part + WAI_AT_CONTENT) : 0, part != NULL};
    return time;
}
