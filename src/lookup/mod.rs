//! Finding one record in a server, by hand or from an application.
