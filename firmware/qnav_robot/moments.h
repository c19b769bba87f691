// Compares readings of millis(), which wraps round after 49 days.
#pragma once
#include <stdint.h>

inline bool is_after(uint32_t moment, uint32_t other) { return static_cast<int32_t>(moment - other) > 0; }
