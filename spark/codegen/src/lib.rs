//! The part of `tonic-prost-build` that the build script of `apache-spark-connect-proto` calls. The original runs
//! `protoc`. This one parses with `protox`, so that Veer builds with Rust alone.

use std::error::Error;
use std::path::Path;

use tonic_build::{CodeGenBuilder, manual};

#[derive(Default)]
pub struct Builder {
    client: bool,
    server: bool,
    bytes: Vec<String>,
}

pub fn configure() -> Builder {
    Builder { client: true, server: true, bytes: Vec::new() }
}

impl Builder {
    pub fn build_client(self, client: bool) -> Builder {
        Builder { client, ..self }
    }

    pub fn build_server(self, server: bool) -> Builder {
        Builder { server, ..self }
    }

    pub fn bytes(mut self, path: &str) -> Builder {
        self.bytes.push(path.to_owned());
        self
    }

    pub fn compile_protos<P: AsRef<Path>>(self, protos: &[P], includes: &[P]) -> Result<(), Box<dyn Error>> {
        let descriptors = protox::compile(protos, includes)?;
        let mut config = prost_build::Config::new();
        Ok(config.bytes(&self.bytes).service_generator(Box::new(self)).compile_fds(descriptors)?)
    }
}

impl prost_build::ServiceGenerator for Builder {
    fn generate(&mut self, service: prost_build::Service, source: &mut String) {
        let named = manual::Service::builder().name(&service.proto_name).package(&service.package);
        let service = service.methods.iter().map(method).fold(named, manual::ServiceBuilder::method).build();
        if self.client {
            source.push_str(&CodeGenBuilder::new().generate_client(&service, "").to_string());
        }
        if self.server {
            source.push_str(&CodeGenBuilder::new().generate_server(&service, "").to_string());
        }
    }
}

fn method(declared: &prost_build::Method) -> manual::Method {
    let mut method = manual::Method::builder()
        .name(&declared.name)
        .route_name(&declared.proto_name)
        .input_type(format!("super::{}", declared.input_type))
        .output_type(format!("super::{}", declared.output_type))
        .codec_path("tonic_prost::ProstCodec");
    if declared.client_streaming {
        method = method.client_streaming();
    }
    if declared.server_streaming {
        method = method.server_streaming();
    }
    method.build()
}
