//! A store on the network. Nothing else in the project depends on an async runtime.
