"""The physical robot as a backend: its link, localizer, obstacle map, safety filter and motors."""
