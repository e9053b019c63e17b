//! Parameters that borrow from a value that the call owns.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

/// A parameter type with a lifetime in it, and the owned value that it borrows from.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be borrowed from the request",
    label = "use an owned type here",
    note = "`&T`, `&str`, `&[T]`, `&Path` and `Cow` can be borrowed, also in an `Option` or a `Vec`"
)]
pub trait Borrowed<'a> {
    type Owned;
    fn borrow(owned: &'a Self::Owned) -> Self;
}

macro_rules! impl_borrowed {
    ($(<$($generic:ident $(: $bound:path)?)?> $type:ty = $owner:ty, |$owned:ident| $body:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'a, $($generic: 'a $(+ $bound)?)?> Borrowed<'a> for $type {
            type Owned = $owner;
            fn borrow($owned: &'a Self::Owned) -> Self {
                $body
            }
        }
    )*};
}

impl_borrowed! {
    <T> &'a T = T, |owned| owned;
    <T> &'a [T] = Vec<T>, |owned| owned;
    <> &'a str = String, |owned| owned;
    <> &'a Path = PathBuf, |owned| owned;
    <B: Borrowed<'a>> Option<B> = Option<B::Owned>, |owned| owned.as_ref().map(B::borrow);
    <B: Borrowed<'a>> Vec<B> = Vec<B::Owned>, |owned| owned.iter().map(B::borrow).collect();
}

#[diagnostic::do_not_recommend]
impl<'a, T: ToOwned + ?Sized> Borrowed<'a> for Cow<'a, T> {
    type Owned = T::Owned;
    fn borrow(owned: &'a T::Owned) -> Self {
        Cow::Borrowed(std::borrow::Borrow::borrow(owned))
    }
}
