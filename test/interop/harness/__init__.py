"""What the interop tests share: tools, servers, Tarn itself and outside readers."""
