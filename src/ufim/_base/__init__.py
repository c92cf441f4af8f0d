"""What every layer needs: errors, checks, tolerances, threads, progress, memory and Ctrl-C."""
