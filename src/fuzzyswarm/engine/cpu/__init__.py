"""The pass on the CPU, from its inner loops to the threads that share it."""
