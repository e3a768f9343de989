package temporal

import (
	"context"
	"crypto/ecdh"
	"crypto/hpke"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"nexus/config"
	"nexus/engine/checkpoint"
	"nexus/sdk"
	"nexus/storage"
)

// A job holds secrets, so it is encrypted to a key that only the workers have. Temporal takes payloads of 2 MB.
const (
	keyFolder, keyFile = ".pool", "key"
	sealPurpose        = "nexus job 1"
	mostSealedBytes    = 1 << 20
	leastKeyBytes      = 24
)

func keyScheme() hpke.KEM { return hpke.DHKEM(ecdh.X25519()) }

// loadKey derives the pool's key from a given secret, or else from one that the first worker leaves under the state folder.
func loadKey(ctx context.Context, stateDir, given string) (hpke.PrivateKey, error) {
	secret := []byte(given)
	if given == "" {
		err := checkpoint.At(ctx, stateDir, func(system storage.FS, root string) (err error) {
			if _, local := system.(storage.Disk); local {
				err = sdk.MakeDirs(path.Join(root, keyFolder), 0o700)
			}
			file := path.Join(root, keyFolder, keyFile)
			if err == nil {
				err = system.WriteNew(ctx, file, []byte(rand.Text()))
			}
			if err == nil || errors.Is(err, fs.ErrExist) {
				secret, err = storage.ReadFile(ctx, system, file)
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("cannot keep the pool's key in %s: %w; allow writing there, or choose another --state-dir", stateDir, err)
		}
	}
	if len(secret) < leastKeyBytes {
		return nil, fmt.Errorf("the pool's key is shorter than %d characters; make one with `openssl rand -hex 32`", leastKeyBytes)
	}
	return keyScheme().DeriveKeyPair(secret)
}

func seal(file *config.Job, publicKey []byte) ([]byte, error) {
	packed, err := file.Pack()
	if err != nil {
		return nil, err
	}
	if len(packed) > mostSealedBytes {
		return nil, fmt.Errorf("the job is over %d MiB when compressed, which a pool does not take; split it", mostSealedBytes>>20)
	}
	key, err := keyScheme().NewPublicKey(publicKey)
	if err != nil {
		return nil, err
	}
	return hpke.Seal(key, hpke.HKDFSHA256(), hpke.AES256GCM(), []byte(sealPurpose), packed)
}

func unseal(sealed []byte, key hpke.PrivateKey) (*config.Job, error) {
	packed, err := hpke.Open(key, hpke.HKDFSHA256(), hpke.AES256GCM(), []byte(sealPurpose), sealed)
	if err != nil {
		return nil, errors.New("it has another key than the job was encrypted to; give all workers the same shared --state-dir, " +
			"and the same NEXUS_POOL_KEY or none, and submit the job again")
	}
	return config.Unpack(packed)
}
