package text

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestPrintableJSONEscapesControlsAndKeepsTheValue(t *testing.T) {
	const value = "é\x1b\x7f\\\u009b\u202e日"
	var out strings.Builder
	if err := json.NewEncoder(PrintableJSON(&out)).Encode(value); err != nil {
		t.Fatal(err)
	}
	if want := `"é\u001b\u007f\\\u009b\u202e日"` + "\n"; out.String() != want {
		t.Errorf("wrote %q, want %q", out.String(), want)
	}
	var back string
	if err := json.Unmarshal([]byte(out.String()), &back); err != nil || back != value {
		t.Errorf("read back %q, %v", back, err)
	}
}
