#include "scan.h"

#include "moments.h"
#include "servo_pulse.h"
#include "sonar.h"

namespace scan {

constexpr uint8_t STOPS = 3;

static int8_t look;
static uint8_t next = STOPS;
static uint32_t ready;
static uint16_t ranges[STOPS];

static void go_to(uint8_t stop, uint16_t delay_ms, uint32_t now) {
  next = stop;
  if (!busy()) return;
  const uint16_t travel_ms = servo_pulse::point((stop - 1) * look);
  ready = now + (travel_ms > delay_ms ? travel_ms : delay_ms);
  sonar::start();
}

void start(int8_t look_degrees, uint16_t delay_ms, uint32_t now) {
  look = look_degrees;
  go_to(0, delay_ms, now);
}

void cancel() { next = STOPS; }

void update(uint32_t now) {
  if (busy() && !is_after(ready, now) && sonar::measure(now, ranges[next])) go_to(next + 1, 0, now);
}

bool busy() { return next < STOPS; }

uint16_t range_mm(uint8_t stop) { return ranges[stop]; }

}  // namespace scan
