package kerberos

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/crypto/etype"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
)

// The security layers of RFC 4752, and the layout of a wrap token of RFC 4121.
const (
	noLayer, integrityLayer, privacyLayer = 1, 2, 4

	headerSize                     = 16
	acceptorFlag, sealedFlag       = 1, 2
	fillerAt, rotationAt, numberAt = 4, 6, 8
)

// Session is the client's side of one GSSAPI exchange, and then protects its messages.
type Session struct {
	key    types.EncryptionKey
	cipher etype.EType
	layer  byte
	number uint64
}

// Begin returns the first message for a service, such as hive/host@REALM.
func (l *Login) Begin(service string) (*Session, []byte, error) {
	client, err := l.Client()
	if err != nil {
		return nil, nil, err
	}
	name, _, _ := strings.Cut(service, "@")
	ticket, key, err := client.GetServiceTicket(name)
	if err != nil {
		return nil, nil, explain(fmt.Errorf("cannot get a Kerberos ticket for %s: %w", service, err), "check that this is the server's principal")
	}
	token, err := spnego.NewKRB5TokenAPREQ(client, ticket, key, []int{gssapi.ContextFlagInteg, gssapi.ContextFlagConf}, nil)
	if err != nil {
		return nil, nil, err
	}
	s := &Session{key: key}
	if s.cipher, err = crypto.GetEtype(key.KeyType); err != nil {
		return nil, nil, err
	}
	first, err := token.Marshal()
	return s, first, err
}

// Answer chooses the strongest layer that the server offers. Only the real server can sign the offer.
func (s *Session) Answer(challenge []byte) ([]byte, error) {
	offer, err := s.Unwrap(challenge)
	if err != nil {
		return nil, err
	}
	for _, layer := range []byte{privacyLayer, integrityLayer, noLayer} {
		if len(offer) != 4 || offer[0]&layer == 0 {
			continue
		}
		choice := []byte{layer, 0xFF, 0xFF, 0xFF} // with the largest message that we take
		if layer == noLayer {
			clear(choice[1:])
		}
		answer, err := s.Wrap(choice)
		s.layer = layer
		return answer, err
	}
	return nil, errors.New("the server offers no known kind of protection")
}

// Protects reports whether messages must go through Wrap and Unwrap.
func (s *Session) Protects() bool { return s.layer > noLayer }

// Wrap signs or encrypts a message.
func (s *Session) Wrap(message []byte) ([]byte, error) {
	header := binary.BigEndian.AppendUint64([]byte{5, 4, 0, 0xFF, 0, 0, 0, 0}, s.number)
	if s.number++; s.layer == privacyLayer {
		header[2] = sealedFlag
		_, sealed, err := s.cipher.EncryptMessage(s.key.KeyValue, slices.Concat(message, header), keyusage.GSSAPI_INITIATOR_SEAL)
		return append(header, sealed...), err
	}
	checksum, err := s.cipher.GetChecksumHash(s.key.KeyValue, slices.Concat(message, header), keyusage.GSSAPI_INITIATOR_SEAL)
	binary.BigEndian.PutUint16(header[fillerAt:], uint16(len(checksum)))
	return slices.Concat(header, message, checksum), err
}

var errForged = errors.New("a message of the server does not match its Kerberos signature")

// Unwrap checks a message of the server, and returns what it holds.
func (s *Session) Unwrap(token []byte) ([]byte, error) {
	if len(token) < headerSize+s.cipher.GetHMACBitLength()/8 || token[0] != 5 || token[1] != 4 || token[2]&acceptorFlag == 0 {
		return nil, errors.New("the server's Kerberos message is not of the kind that AES keys give")
	}
	header, body := bytes.Clone(token[:headerSize]), token[headerSize:]
	extra, rotation := int(binary.BigEndian.Uint16(header[fillerAt:])), int(binary.BigEndian.Uint16(header[rotationAt:]))%len(body)
	body = slices.Concat(body[rotation:], body[:rotation])
	if clear(header[rotationAt:numberAt]); header[2]&sealedFlag != 0 {
		if len(body) < s.cipher.GetConfounderByteSize()+extra+headerSize+s.cipher.GetHMACBitLength()/8 {
			return nil, errForged
		}
		plain, err := s.cipher.DecryptMessage(s.key.KeyValue, body, keyusage.GSSAPI_ACCEPTOR_SEAL)
		if err != nil || !bytes.HasSuffix(plain, header) {
			return nil, errForged
		}
		return plain[:len(plain)-headerSize-extra], nil
	}
	clear(header[fillerAt:rotationAt])
	end := len(body) - extra
	if end < 0 || !s.cipher.VerifyChecksum(s.key.KeyValue, slices.Concat(body[:end], header), body[end:], keyusage.GSSAPI_ACCEPTOR_SEAL) {
		return nil, errForged
	}
	return body[:end], nil
}
