//! held_jobs
