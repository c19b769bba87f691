// The firmware of the qnav robot, for an Arduino Uno. It needs no libraries.
// Pins and the baud rate are in config.h. Unplug the HC-06 from D0 and D1 while you upload.

#include <avr/sleep.h>
#include <avr/wdt.h>

#include "commands.h"
#include "config.h"
#include "frames.h"
#include "motors.h"
#include "port.h"
#include "scan.h"
#include "servo_pulse.h"
#include "sonar.h"

static frames::Parser parser;

void setup() {
  // After a watchdog reset the watchdog is still running, at its shortest period, until its flag is cleared.
  MCUSR = 0;
  wdt_disable();
  motors::begin(millis());
  servo_pulse::begin();
  sonar::begin();
  port::begin();
  commands::announce();
  set_sleep_mode(SLEEP_MODE_IDLE);
  wdt_enable(WDTO_120MS);
}

void loop() {
  wdt_reset();
  const uint32_t now = millis();
  motors::update(now);
  scan::update(now);
  commands::update(now);
  // One byte a pass, so that no flood of input can keep a move from ending.
  const int received = Serial.read();
  if (received < 0) {
    sleep_mode();  // until the next byte, or the next millisecond
  } else if (const uint8_t length = parser.take(received)) {
    commands::obey(parser.body(), length, now);
  }
}
