//! Each host's dialect and launch profile.
