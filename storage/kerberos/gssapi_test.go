package kerberos

import (
	"bytes"
	"testing"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
)

func FuzzOnlyTheSignedMessageUnwraps(f *testing.F) {
	s := &Session{cipher: crypto.Aes256CtsHmacSha96{}}
	s.key = types.EncryptionKey{KeyType: s.cipher.GetETypeID(), KeyValue: bytes.Repeat([]byte{7}, 32)}
	signed := gssapi.WrapToken{Flags: acceptorFlag, EC: 12, Payload: []byte("message")}
	if err := signed.SetCheckSum(s.key, keyusage.GSSAPI_ACCEPTOR_SEAL); err != nil {
		f.Fatal(err)
	}
	token, _ := signed.Marshal()
	if got, err := s.Unwrap(token); string(got) != "message" {
		f.Fatal(got, err)
	}
	for i := range token {
		changed := bytes.Clone(token)
		changed[i] ^= sealedFlag
		f.Add(changed)
		f.Add(token[:i])
	}
	f.Fuzz(func(t *testing.T, token []byte) {
		if got, err := s.Unwrap(token); err == nil && string(got) != "message" {
			t.Errorf("%q passed as signed", got)
		}
	})
}
