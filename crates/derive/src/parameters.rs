//! Writes the twin that a kernel sees of a struct of parameters.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, GenericParam, Result};

use crate::expand::twin;

pub(crate) fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let Data::Struct(data) = &input.data else {
        return Err(Error::new_spanned(&input.ident, "only a struct can be `Parameters`"));
    };
    if let Some(param) = input.generics.params.iter().find(|param| !matches!(param, GenericParam::Lifetime(_)))
    {
        return Err(Error::new_spanned(
            param,
            "`Parameters` can be generic only in lifetimes; a tuple can stand in",
        ));
    }
    let (host, (params, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    let (traced, members) = (format_ident!("{host}Exp"), data.fields.members().collect::<Vec<_>>());
    let declaration = twin(input, &data.fields, &syn::Generics::default(), |ty| {
        let unborrowed = with_static_lifetimes(ty.to_token_stream());
        quote_spanned!(ty.span()=> <#unborrowed as ::obsidian_gpu::Parameters>::Traced)
    });
    Ok(quote! {
        #declaration

        #[automatically_derived]
        impl ::obsidian_gpu::Params for #traced {
            fn declare() -> Self {
                Self { #(#members: ::obsidian_gpu::Params::declare()),* }
            }
        }

        #[automatically_derived]
        impl #params ::obsidian_gpu::Parameters for #host #arguments #bounds {
            type Traced = #traced;

            fn stage<'__s>(&'__s mut self, __staging: &mut ::obsidian_gpu::Staging<'__s>) -> ::obsidian_gpu::Result<()> {
                #(::obsidian_gpu::Parameters::stage(&mut self.#members, __staging)?;)*
                ::core::result::Result::Ok(())
            }
        }
    })
}

/// The twin borrows nothing, so it has no lifetimes for its fields to name.
fn with_static_lifetimes(tokens: TokenStream) -> TokenStream {
    let mut follows_quote = false;
    let replace = |token: TokenTree| {
        let is_quote = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '\'');
        match (std::mem::replace(&mut follows_quote, is_quote), token) {
            (true, name) => Ident::new("static", name.span()).into(),
            (_, TokenTree::Group(group)) => {
                Group::new(group.delimiter(), with_static_lifetimes(group.stream())).into()
            }
            (_, other) => other,
        }
    };
    tokens.into_iter().map(replace).collect()
}

#[test]
fn each_refusal_names_its_cause() {
    for (source, cause) in
        [("enum E { A }", "only a struct"), ("struct S<'a, T>(&'a [T]);", "only in lifetimes")]
    {
        let error = expand(&syn::parse_str(source).unwrap()).expect_err(source);
        assert!(error.to_string().contains(cause), "{source}: {error}");
    }
}
