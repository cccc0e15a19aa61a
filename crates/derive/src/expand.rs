//! Writes the traced twin of a struct, and the traits that tie the two together.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{DeriveInput, Field, Fields, Generics, Ident, Type, TypeParamBound, WherePredicate, parse_quote};

/// The bounds that only scalars meet.
const SCALAR_BOUNDS: [&str; 6] = ["Primitive", "Number", "Integer", "Signed", "Float", "Bits"];

pub(crate) fn element(input: &DeriveInput, fields: &Fields) -> TokenStream {
    let (host, traced) = (&input.ident, format_ident!("{}Exp", input.ident));
    let scalars = scalar_params(&input.generics);
    let generics = bounded(&input.generics, &scalars);
    let (params, arguments, bounds) = generics.split_for_impl();
    let members: Vec<_> = fields.members().collect();
    let elements: Vec<_> = fields.iter().map(|field| as_element(&field.ty)).collect();

    let declaration = twin(input, fields, &generics, |ty| traced_type(ty, &scalars));

    quote! {
        #declaration

        #[automatically_derived]
        impl #params ::obsidian_gpu::Element for #host #arguments #bounds {
            type Traced = #traced #arguments;

            fn fields(__offset: usize, __fields: &mut ::std::vec::Vec<::obsidian_gpu::derived::Field>) {
                #(#elements::fields(__offset + ::core::mem::offset_of!(Self, #members), __fields);)*
            }

            fn to_words(self, __put: &mut impl ::core::ops::FnMut(u64)) {
                #(#elements::to_words(self.#members, __put);)*
            }

            fn from_words(__next: &mut impl ::core::ops::FnMut() -> u64) -> Self {
                Self { #(#members: #elements::from_words(__next)),* }
            }
        }

        #[automatically_derived]
        impl #params ::obsidian_gpu::Item for #traced #arguments #bounds {
            fn placeholder() -> Self {
                <Self as ::obsidian_gpu::Value>::zeroed()
            }
        }

        #[automatically_derived]
        impl #params ::obsidian_gpu::Value for #traced #arguments #bounds {
            type Host = #host #arguments;

            fn to_ids(self, __ids: &mut ::obsidian_gpu::derived::Fields) {
                #(::obsidian_gpu::Value::to_ids(self.#members, __ids);)*
            }

            fn from_ids(__next: &mut impl ::core::ops::FnMut(::obsidian_gpu::derived::Ty) -> ::obsidian_gpu::derived::ExpId) -> Self {
                Self { #(#members: ::obsidian_gpu::Value::from_ids(__next)),* }
            }
        }

        #[automatically_derived]
        impl #params ::obsidian_gpu::IntoValue for #traced #arguments #bounds {
            type Value = Self;

            fn into_value(self) -> Self {
                self
            }
        }

        #[automatically_derived]
        impl #params ::obsidian_gpu::IntoValue for #host #arguments #bounds {
            type Value = #traced #arguments;

            fn into_value(self) -> #traced #arguments {
                ::obsidian_gpu::derived::constant(self)
            }
        }

        #[automatically_derived]
        impl #params ::obsidian_gpu::Params for #traced #arguments #bounds {
            fn declare() -> Self {
                ::obsidian_gpu::declare_value()
            }
        }

        #[automatically_derived]
        impl #params ::obsidian_gpu::Arguments<'_, #traced #arguments> for #host #arguments #bounds {
            fn pass(self, __launch: &mut ::obsidian_gpu::Launch<'_>) {
                __launch.value(self);
            }
        }

        #[automatically_derived]
        impl #params ::obsidian_gpu::Parameters for #host #arguments #bounds {
            type Traced = #traced #arguments;

            fn stage(&mut self, __staging: &mut ::obsidian_gpu::Staging<'_>) -> ::obsidian_gpu::Result<()> {
                __staging.value(*self)
            }
        }
    }
}

/// Declares the struct that kernels see.
pub(crate) fn twin(
    input: &DeriveInput,
    fields: &Fields,
    generics: &Generics,
    traced_type: impl Fn(&Type) -> TokenStream,
) -> TokenStream {
    let (host, traced) = (&input.ident, format_ident!("{}Exp", input.ident));
    let (params, arguments, bounds) = generics.split_for_impl();
    let twin_fields = fields.iter().map(|Field { attrs, vis, ident, colon_token, ty, .. }| {
        let docs = attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
        let ty = traced_type(ty);
        quote!(#(#docs)* #vis #ident #colon_token #ty)
    });
    let body = match fields {
        Fields::Named(_) => quote!(#bounds { #(#twin_fields),* }),
        Fields::Unnamed(_) | Fields::Unit => quote!((#(#twin_fields),*) #bounds;),
    };
    let (vis, doc) = (&input.vis, format!("A [`{host}`] inside a kernel, with an `Exp` for each scalar."));

    quote! {
        #[doc = #doc]
        #vis struct #traced #generics #body

        #[automatically_derived]
        impl #params ::core::clone::Clone for #traced #arguments #bounds {
            fn clone(&self) -> Self {
                *self
            }
        }

        #[automatically_derived]
        impl #params ::core::marker::Copy for #traced #arguments #bounds {}
    }
}

/// Spanned so that a field which is no element is the place of the error.
fn as_element(ty: &Type) -> TokenStream {
    quote_spanned!(ty.span()=> <#ty as ::obsidian_gpu::Element>)
}

/// Rust infers a `T` from an `Exp<T>` but not from a `T::Traced`, so scalar parameters are spelled out.
fn traced_type(ty: &Type, scalars: &[&Ident]) -> TokenStream {
    match ty {
        Type::Array(array) => {
            let (element, len) = (traced_type(&array.elem, scalars), &array.len);
            quote!([#element; #len])
        }
        _ if scalars.iter().any(|param| is_param(ty, param)) => quote!(::obsidian_gpu::Exp<#ty>),
        _ => {
            let element = as_element(ty);
            quote_spanned!(ty.span()=> #element::Traced)
        }
    }
}

fn is_param(ty: &Type, param: &Ident) -> bool {
    matches!(ty, Type::Path(ty) if ty.qself.is_none() && ty.path.is_ident(param))
}

/// The type parameters that have one of the [`SCALAR_BOUNDS`].
fn scalar_params(generics: &Generics) -> Vec<&Ident> {
    let is_scalar = |bound: &TypeParamBound| {
        let TypeParamBound::Trait(bound) = bound else { return false };
        bound.path.segments.last().is_some_and(|last| SCALAR_BOUNDS.iter().any(|name| last.ident == name))
    };
    let scalars = generics.type_params().filter(|param| {
        let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
        let later = predicates.filter_map(|predicate| match predicate {
            WherePredicate::Type(on) if is_param(&on.bounded_ty, &param.ident) => Some(&on.bounds),
            _ => None,
        });
        later.flatten().chain(&param.bounds).any(is_scalar)
    });
    scalars.map(|param| &param.ident).collect()
}

/// The struct's generics, with every type parameter bound to be an element.
fn bounded(generics: &Generics, scalars: &[&Ident]) -> Generics {
    let mut bounded = generics.clone();
    for param in bounded.type_params_mut() {
        let bound = if scalars.contains(&&param.ident) { quote!(Primitive) } else { quote!(Element) };
        param.bounds.push(parse_quote!(::obsidian_gpu::#bound));
    }
    bounded
}
