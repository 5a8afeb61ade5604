package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"tokenwatch/internal/httpserver"
)

// generatedToken is the file, beside the store, of --generate-auth-token.
const generatedToken = "auth-token"

// newAuthTokenCommand exists because the image has no other program that could print a file.
func newAuthTokenCommand() *cobra.Command {
	var dataDir string
	cmd := &cobra.Command{
		Use:     "auth-token",
		Short:   "Print the token that serve --generate-auth-token made",
		Example: "  kubectl -n tokenwatch exec deploy/tokenwatch -- /tokenwatch auth-token",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := storeDir(dataDir)
			if err != nil {
				return err
			}
			token, err := httpserver.ReadToken(filepath.Join(dir, generatedToken))
			if errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%s holds no token: serve makes one there only with --generate-auth-token", dir)
			}
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), token)
			return err
		},
	}
	cmd.Flags().StringVar(&dataDir, "data-dir", "", "the `folder` that serve was given (default: as for serve)")
	return cmd
}

// generateToken makes the token of --generate-auth-token, unless an earlier run did, and requires it.
func (f *serveFlags) generateToken() error {
	switch {
	case !f.access.generate:
		return nil
	case f.access.tokenFile != "" || f.access.insecureNoAuth:
		return errors.New("--generate-auth-token contradicts --auth-token-file and --insecure-no-auth: give one")
	}
	dir, err := storeDir(f.dataDir)
	if err != nil {
		return err
	}
	f.access.tokenFile = filepath.Join(dir, generatedToken)
	// A crash or a full disk can leave the file empty.
	if info, err := os.Stat(f.access.tokenFile); err == nil && info.Size() > 0 {
		return nil
	}
	if err = os.MkdirAll(dir, 0o700); err == nil {
		err = os.WriteFile(f.access.tokenFile, []byte(rand.Text()+"\n"), 0o600)
	}
	if err != nil {
		return fmt.Errorf("--generate-auth-token needs a writable --data-dir: %w", err)
	}
	return nil
}
