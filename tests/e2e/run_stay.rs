//! A run that waits while tasks need a person.
