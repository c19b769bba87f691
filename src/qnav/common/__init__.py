"""What every other package uses: errors, events, safe files, checked records and the compiler."""
