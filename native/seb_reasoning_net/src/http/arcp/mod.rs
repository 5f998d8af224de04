use super::*;
pub(super) async fn open() {}
