//! The engine as a user meets it: the real binary, against real servers on loopback.

mod archives;
mod authoring;
mod builtins;
mod cases;
mod commands;
mod config;
mod crashes;
mod harness;
mod languages;
mod limits;
mod network;
mod plugins;
mod runs;
mod scripts;
mod seeds;
mod swaps;
mod tls;
