//! Treats a list as a set that keeps its order.

/// Appends each item of `more` that is not in `list` yet.
pub fn add_new<T: PartialEq>(list: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for item in more {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
