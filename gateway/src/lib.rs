//! The gateway: checks tokens, translates host calls and applies answers.
