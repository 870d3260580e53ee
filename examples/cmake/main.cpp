// A robot drives at a wall and backs away, and then its lidar dies.

#include <array>
#include <cstdio>

#include "brake.h"

namespace {

constexpr int64_t MS = 1000000;

// The only place that writes to the motors.
void on_verdict(void *user, const wai_verdict *verdict) noexcept {
    double &speed = *static_cast<double *>(user);
    brake_cmd_t cmd;
    if (!brake_read_cmd(verdict, &cmd)) return;
    speed = cmd.v;
    std::printf("%4d ms: %4.1f m/s", static_cast<int>(verdict->time / MS), speed);
    for (uint32_t check = 0; check < BRAKE_CHECK_COUNT; check++) {
        if (!wai_failed(verdict, check)) continue;
        std::printf(", %s %s", brake_check_name(check), wai_unknown(verdict, check) ? "unknown" : "violated");
    }
    std::printf("\n");
}

brake_monitor monitor;

bool see(int64_t time, float nearest) {
    const std::array<float, 3> ranges{{3.0f, nearest, 2.5f}};
    const brake_scan_t scan{{ranges.data(), ranges.size(), true}};
    return brake_on_scan(&monitor, time, &scan) == WAI_OK;
}

bool propose(int64_t time, double v) {
    const brake_cmd_t cmd{v};
    return brake_on_cmd(&monitor, time, &cmd) == WAI_OK;
}

}  // namespace

int main() {
    double speed = 0;
    brake_init(&monitor, on_verdict, &speed);
    const bool is_ok = see(0, 2.0f) && propose(50 * MS, 0.5) &&
                       see(200 * MS, 0.4f) && propose(250 * MS, 0.5) && propose(300 * MS, -0.2) &&
                       see(400 * MS, 0.6f) && propose(450 * MS, 0.3);
    if (!is_ok) return 1;

    // A real loop sleeps until the next message or the next deadline, whichever comes first.
    while (brake_next_deadline(&monitor) != WAI_NO_DEADLINE) {
        if (brake_advance(&monitor, brake_next_deadline(&monitor)) != WAI_OK) return 1;
    }
    return speed == 0 ? 0 : 1;
}
