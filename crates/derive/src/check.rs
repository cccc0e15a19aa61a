//! Refuses the types that a device cannot hold.

use syn::punctuated::Punctuated;
use syn::{Data, DeriveInput, Error, Fields, Meta, Result, Token};

/// The fields of a struct that can be an element.
pub(crate) fn fields(input: &DeriveInput) -> Result<&Fields> {
    let Data::Struct(data) = &input.data else {
        let message = "only a struct can be an `Element`; keep the tag in an integer field of one";
        return Err(Error::new_spanned(&input.ident, message));
    };
    if data.fields.is_empty() {
        return Err(Error::new_spanned(&input.ident, "an `Element` needs at least one field"));
    }
    if let Some(lifetime) = input.generics.lifetimes().next() {
        let message = "an `Element` is copied to the device, so it cannot borrow; keep an index instead";
        return Err(Error::new_spanned(lifetime, message));
    }
    for repr in input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        let hints = repr.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?;
        if let Some(packed) = hints.iter().find(|hint| hint.path().is_ident("packed")) {
            let message = "a GPU cannot load a misaligned field, so an `Element` cannot be `packed`";
            return Err(Error::new_spanned(packed, message));
        }
    }
    Ok(&data.fields)
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_refusal_names_its_cause() {
        for (source, cause) in [
            ("enum E { A, B }", "only a struct"),
            ("union U { a: u32, b: f32 }", "only a struct"),
            ("struct Unit;", "at least one field"),
            ("struct Empty {}", "at least one field"),
            ("struct Borrowed<'a>(&'a u32);", "cannot borrow"),
            ("#[repr(packed)] struct Packed(u8, u32);", "misaligned"),
            ("#[repr(C, packed(2))] struct Packed(u8, u32);", "misaligned"),
        ] {
            let error = super::fields(&syn::parse_str(source).unwrap()).err().expect(source);
            assert!(error.to_string().contains(cause), "{source}: {error}");
        }
    }
}
