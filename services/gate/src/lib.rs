//! The gate service: questions, answers and timers.
