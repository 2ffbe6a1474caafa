//! The engine as a user meets it: the real binary, against real servers on loopback.

mod builtins;
mod cases;
mod commands;
mod config;
mod crashes;
mod harness;
mod limits;
mod network;
mod plugins;
mod runs;
mod seeds;
mod tls;
