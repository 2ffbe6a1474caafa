//! The engine as a user meets it: the real binary, against real servers on loopback.

mod alerts;
mod archives;
mod audits;
mod authoring;
mod builtins;
mod cases;
mod changes;
mod checks;
mod commands;
mod config;
mod crashes;
mod dashboard;
mod databases;
mod files;
mod harness;
mod languages;
mod limits;
mod network;
mod plugins;
mod repeats;
mod runs;
mod scripts;
mod seeds;
mod survey;
mod swaps;
mod tls;
