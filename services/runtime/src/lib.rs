//! What every byleave service shares.
