// Everything that depends on how your robot is wired.
// A motor that runs backwards, or swapped motors, need no change here: `qnav check` notes them in your profile.
#pragma once
#include <Arduino.h>

#include "protocol.h"

// The HC-06 is on D0 and D1. With another rate, set the module to it too, and give qnav the option --baud.
constexpr uint32_t BAUD = DEFAULT_BAUD;

// L298N. The two enables are the outputs of Timer2, and cannot move.
constexpr uint8_t LEFT_ENABLE_PIN = 3;     // ENA
constexpr uint8_t LEFT_FORWARD_PIN = 4;    // IN1
constexpr uint8_t LEFT_BACKWARD_PIN = 5;   // IN2
constexpr uint8_t RIGHT_FORWARD_PIN = 6;   // IN3
constexpr uint8_t RIGHT_BACKWARD_PIN = 7;  // IN4
constexpr uint8_t RIGHT_ENABLE_PIN = 11;   // ENB

// SG90: 500 to 2400 us for half a turn, and 0.12 s for 60 degrees.
constexpr uint8_t SERVO_PIN = 9;
constexpr uint16_t SERVO_AHEAD_US = 1450;
constexpr int16_t SERVO_HALF_TURN_US = 1900;
constexpr uint8_t SERVO_MS_PER_DEGREE = 2;

// HC-SR04.
constexpr uint8_t TRIGGER_PIN = A0;
constexpr uint8_t ECHO_PIN = A1;

constexpr uint8_t GREETED_LED_PIN = 13;
