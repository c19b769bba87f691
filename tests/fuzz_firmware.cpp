// Runs the firmware's parser and commands on this machine, with stand-ins for the parts that touch pins.
// It reads bytes from standard input, one a millisecond, and prints each body found and each drive.
#include <stdio.h>
#include <stdlib.h>

#include "commands.h"
#include "frames.h"
#include "motors.h"
#include "port.h"
#include "scan.h"

static uint32_t now, busy_for;

namespace motors {
void drive(int16_t left, int16_t right, uint16_t duration_ms, uint32_t) {
  if (busy_for) abort();
  busy_for = 1 + duration_ms / 10;
  printf("drive %d %d %u\n", left, right, duration_ms);
}
void brake(uint32_t) { busy_for = 0; }
bool busy() { return busy_for; }
uint16_t driven_ms() { return 0; }
}  // namespace motors

namespace scan {
void start(int8_t look_degrees, uint16_t, uint32_t) { printf("scan %d\n", look_degrees); }
void cancel() {}
bool busy() { return false; }
uint16_t range_mm(uint8_t) { return 0; }
}  // namespace scan

namespace port {
void send(const void *body, uint8_t length) {
  uint8_t tail[FRAME_TAIL];
  frames::write_tail(static_cast<const uint8_t *>(body), length, tail);
}
uint16_t new_token() { return 7; }
}  // namespace port

int main(int, char **arguments) {
  // The clock cannot jump, so it is wound to its start in steps.
  const uint32_t start = strtoul(arguments[1], nullptr, 10);
  for (int step = 0; step < 4; ++step) commands::update(now += start / 4);
  now = start;
  frames::Parser parser;
  for (int byte; (byte = getchar()) != EOF; ++now) {
    if (busy_for) --busy_for;
    commands::update(now);
    if (const uint8_t length = parser.take(byte)) {
      printf("body ");
      for (uint8_t at = 0; at < length; ++at) printf("%02x", parser.body()[at]);
      printf("\n");
      commands::obey(parser.body(), length, now);
    }
  }
}
