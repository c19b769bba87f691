// The SG90's pulses, from Timer1. Not called servo.h, which some systems would take for the Servo library's.
#pragma once
#include <stdint.h>

namespace servo_pulse {

void begin();

// Turns to an angle from straight ahead, and gives the milliseconds until the head is there and still.
uint16_t point(int8_t degrees_left);

}  // namespace servo_pulse
