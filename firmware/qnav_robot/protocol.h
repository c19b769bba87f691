// Written by `make firmware` from src/qnav/hardware/link/messages.py: edit that, not this.
#pragma once
#include <stdint.h>

constexpr uint8_t VERSION = 1;
constexpr uint16_t DEFAULT_BAUD = 9600;
constexpr uint8_t FRAME_END = 197;
constexpr uint8_t FRAME_TAIL = 6;
constexpr uint8_t MIN_BODY = 2;
constexpr uint8_t MAX_BODY = 24;
constexpr uint8_t MAX_DUTY = 255;
constexpr uint16_t MAX_MOVE_MS = 1000;
constexpr uint16_t MAX_LEAD_MS = 2000;
constexpr uint8_t BRAKE_MS = 100;
constexpr uint8_t MAX_LOOK_DEGREES = 85;
constexpr int8_t NO_SCAN = -128;
constexpr uint16_t MAX_RANGE_MM = 2000;
constexpr uint16_t NOT_SCANNED = 65532;
constexpr uint16_t SONAR_SILENT = 65533;
constexpr uint16_t SONAR_STUCK = 65534;
constexpr uint16_t NO_ECHO = 65535;

enum Outcome : uint8_t { FINISHED = 0, CUT_SHORT = 1, LATE = 2, WRONG_TOKEN = 3, INVALID = 4 };

struct __attribute__((packed)) Hello {
  static constexpr uint8_t KIND = 0x01;
  uint8_t kind;
  uint8_t sequence;
};

struct __attribute__((packed)) Move {
  static constexpr uint8_t KIND = 0x02;
  uint8_t kind;
  uint8_t sequence;
  uint16_t token;
  uint32_t deadline;
  int16_t left;
  int16_t right;
  uint16_t duration_ms;
  int8_t look_degrees;
};

struct __attribute__((packed)) Scan {
  static constexpr uint8_t KIND = 0x03;
  uint8_t kind;
  uint8_t sequence;
  uint16_t token;
  uint32_t deadline;
  int8_t look_degrees;
};

struct __attribute__((packed)) Stop {
  static constexpr uint8_t KIND = 0x04;
  uint8_t kind;
  uint8_t sequence;
  uint16_t token;
  uint32_t deadline;
};

struct __attribute__((packed)) Booted {
  static constexpr uint8_t KIND = 0x80;
  uint8_t kind;
  uint8_t sequence;
  uint8_t version;
};

struct __attribute__((packed)) Greeting {
  static constexpr uint8_t KIND = 0x81;
  uint8_t kind;
  uint8_t sequence;
  uint8_t version;
  uint16_t token;
  uint32_t now;
};

struct __attribute__((packed)) Started {
  static constexpr uint8_t KIND = 0x82;
  uint8_t kind;
  uint8_t sequence;
};

struct __attribute__((packed)) Report {
  static constexpr uint8_t KIND = 0x83;
  uint8_t kind;
  uint8_t sequence;
  uint8_t outcome;
  uint32_t now;
  uint16_t driven_ms;
  uint16_t first_mm;
  uint16_t front_mm;
  uint16_t last_mm;
};

struct __attribute__((packed)) Stopped {
  static constexpr uint8_t KIND = 0x84;
  uint8_t kind;
  uint8_t sequence;
};
