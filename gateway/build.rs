//! `sqlx::migrate!` embeds the migrations but cannot see a new one appear.

fn main() {
    println!("cargo:rerun-if-changed=migrations");
}
