package text

import (
	"encoding/base64"
	"strings"
	"testing"
)

func jwtWith(header string) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(header)) + "." + encode([]byte(`{"sun":"slurm"}`)) + "." + encode([]byte("not a real signature"))
}

func TestMask(t *testing.T) {
	jwt := jwtWith(`{"alg":"HS256"}`)
	for _, tt := range []struct{ line, secret string }{
		{"token=% refused", jwt},
		{`{"token":"%"}`, jwt},
		{"cut at %", jwt[:25]},
		{"got %", jwtWith(`{ "alg": "HS256" }`)},
		{"got %", jwtWith("{\n  \"alg\": \"HS256\"\n}")},
		{"auth-token: %", base64.StdEncoding.EncodeToString([]byte(jwt))},
		{"Bearer % refused", "abcdefghijklmnopqrs"},
		{"Authorization: Bearer %", jwt},
		{`"Authorization":["Basic %"]`, "dXNlcjpwdw=="},
		{"SLURM_JWT=% srun", "opaque"},
		{"SLURM_JWT=% srun", jwt},
		{"export SLURM_JWT='%'", "opaque"},
		{"X-SLURM-USER-TOKEN: %", "opaque"},
		{"map[X-Slurm-User-Token:[%]]", "opaque"},
		{"invalid auth token: %", "abc.123"},
		{"GET /x?access_token=%&y=1", "opaque"},
		{"GET /x?token=%&y=1", "opaque"},
		{`{"refresh_token": "%"}`, "opaque"},
		{`{\"password\":\"%\"}`, "hunter2"},
		{"VAULT_TOKEN=% DB_PASSWORD=%", "hunter2"},
		{"unexpected format for Authorization header: %", "Odd value"},
		{"lease of %", "hvs.abcdefghijklmnopqrst"},
		{"https://admin:%@loki.example/", "hunter2"},
	} {
		line, want := strings.ReplaceAll(tt.line, "%", tt.secret), strings.ReplaceAll(tt.line, "%", masked)
		if got := Mask(line); got != want {
			t.Errorf("Mask(%q) = %q, want %q", line, got, want)
		}
		if got := Mask(want); got != want {
			t.Errorf("masking again turned %q into %q", want, got)
		}
	}
}

func TestMaskFindsAJWTAnywhereInBase64(t *testing.T) {
	for _, before := range []string{"SLURM_JWT=", "token: ", "jwt: ", "t: "} {
		encoded := base64.StdEncoding.EncodeToString([]byte(before + jwtWith(`{"alg":"HS256"}`)))
		if got := Mask(encoded); !strings.HasSuffix(got, masked) || len(got) > 2*len(before)+len(masked) {
			t.Errorf("after %q: %q", before, got)
		}
	}
}

func TestMaskLeavesProse(t *testing.T) {
	for _, line := range []string{
		"invalid bearer token, service account token has expired", "auth_p_verify: token expired at 1738649586",
		"wrong password: try again", "token=slurm/exporter", "Get https://10.0.0.1:443/api?timeout=10s",
	} {
		if got := Mask(line); got != line {
			t.Errorf("Mask(%q) = %q", line, got)
		}
	}
}
