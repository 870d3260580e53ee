// A Fast DDS participant that carries serialised messages to and from standard streams.
//
// In:  pub TOPIC TYPE reliable|best_effort    sub TOPIC TYPE    send TOPIC HEX
// Out: TOPIC HEX

#include <cstring>
#include <iostream>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include <fastdds/dds/domain/DomainParticipant.hpp>
#include <fastdds/dds/domain/DomainParticipantFactory.hpp>
#include <fastdds/dds/publisher/DataWriter.hpp>
#include <fastdds/dds/publisher/Publisher.hpp>
#include <fastdds/dds/subscriber/DataReader.hpp>
#include <fastdds/dds/subscriber/DataReaderListener.hpp>
#include <fastdds/dds/subscriber/SampleInfo.hpp>
#include <fastdds/dds/subscriber/Subscriber.hpp>
#include <fastdds/rtps/transport/UDPv4TransportDescriptor.h>

using namespace eprosima::fastdds::dds;
using eprosima::fastrtps::rtps::SerializedPayload_t;
using Bytes = std::vector<unsigned char>;

struct AsIs : TopicDataType {
    explicit AsIs(const std::string& name) {
        setName(name.c_str());
        m_typeSize = 1 << 14;
        m_isGetKeyDefined = false;
    }
    bool serialize(void* data, SerializedPayload_t* payload) override {
        const auto& bytes = *static_cast<Bytes*>(data);
        std::memcpy(payload->data, bytes.data(), bytes.size());
        payload->length = bytes.size();
        payload->encapsulation = bytes[1];
        return true;
    }
    bool deserialize(SerializedPayload_t* payload, void* data) override {
        static_cast<Bytes*>(data)->assign(payload->data, payload->data + payload->length);
        return true;
    }
    std::function<uint32_t()> getSerializedSizeProvider(void* data) override {
        return [data] { return static_cast<Bytes*>(data)->size(); };
    }
    void* createData() override { return new Bytes; }
    void deleteData(void* data) override { delete static_cast<Bytes*>(data); }
    bool getKey(void*, InstanceHandle_t*, bool) override { return false; }
};

struct Printer : DataReaderListener {
    std::mutex output;

    void on_data_available(DataReader* reader) override {
        const std::lock_guard<std::mutex> lock(output);
        Bytes bytes;
        SampleInfo info;
        while (reader->take_next_sample(&bytes, &info) == ReturnCode_t::RETCODE_OK) {
            if (!info.valid_data) continue;
            std::printf("%s ", reader->get_topicdescription()->get_name().c_str());
            for (const auto byte : bytes) std::printf("%02x", byte);
            std::printf("\n");
            std::fflush(stdout);
        }
    }
};

int main(int, char** arguments) {
    DomainParticipantQos qos;
    // Shared memory would reach past the network namespace.
    qos.transport().use_builtin_transports = false;
    qos.transport().user_transports.push_back(
        std::make_shared<eprosima::fastdds::rtps::UDPv4TransportDescriptor>());
    auto* factory = DomainParticipantFactory::get_instance();
    auto* participant = factory->create_participant(std::stoi(arguments[1]), qos);
    auto* publisher = participant->create_publisher(PUBLISHER_QOS_DEFAULT);
    auto* subscriber = participant->create_subscriber(SUBSCRIBER_QOS_DEFAULT);
    std::map<std::string, DataWriter*> writers;
    Printer printer;

    for (std::string verb, name, word; std::cin >> verb >> name >> word;) {
        if (verb == "send") {
            Bytes bytes;
            for (size_t at = 0; at < word.size(); at += 2) {
                bytes.push_back(std::stoi(word.substr(at, 2), nullptr, 16));
            }
            writers.at(name)->write(&bytes);
            continue;
        }
        if (participant->find_type(word).empty()) {
            TypeSupport(new AsIs(word)).register_type(participant);
        }
        auto* topic = participant->create_topic(name, word, TOPIC_QOS_DEFAULT);
        if (verb == "pub") {
            std::cin >> word;
            DataWriterQos offer;
            offer.reliability().kind =
                word == "reliable" ? RELIABLE_RELIABILITY_QOS : BEST_EFFORT_RELIABILITY_QOS;
            offer.durability().kind = VOLATILE_DURABILITY_QOS;
            offer.history().depth = 10;
            offer.data_sharing().off();
            writers[name] = publisher->create_datawriter(topic, offer);
        } else {
            DataReaderQos request;
            request.reliability().kind = RELIABLE_RELIABILITY_QOS;
            request.history().depth = 100;
            request.data_sharing().off();
            subscriber->create_datareader(topic, request, &printer);
        }
    }
    participant->delete_contained_entities();
    factory->delete_participant(participant);
}
